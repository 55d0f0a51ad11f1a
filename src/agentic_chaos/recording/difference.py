"""How a request differs from a recorded one, in a few words."""

from collections import Counter
from itertools import takewhile

from agentic_chaos.protocols.identity import Identity
from agentic_chaos.recording.index import Index

_CONTEXT_CHARACTERS = 30
_MAX_CHARACTERS = 120


def how_it_differs(identity: Identity, index: Index) -> str:
    """A clause that sets it against the nearest recorded request. It may be empty."""
    ours = Counter(identity.fields)
    others = (Counter(each.identity.fields) for each in index.at_endpoint(identity))
    nearest = min(others, key=lambda f: (f - ours).total() + (ours - f).total(), default=Counter())
    new, old = list(ours - nearest), list(nearest - ours)
    if not (new or old):
        return ""
    path, text = (new or old)[-1]
    before = next((was for name, was in reversed(old) if name == path), "")
    return f" with {contrast(path, before, text if new else '')}"


def contrast(path: str, old: str, new: str) -> str:
    """Two values of one field, from just before where they part. No word is cut in two."""
    same = sum(1 for _ in takewhile(bool, map(str.__eq__, old, new)))
    start = old.rfind(" ", 0, max(0, same - _CONTEXT_CHARACTERS)) + 1
    was, now = (_excerpt(text, start) for text in (old, new))
    name = "a path of" if path.startswith("/") else path or "a body of"
    return f"{name} {now}" + (f" in place of {was}" if old else "")


def _excerpt(text: str, start: int) -> str:
    """Secrets are removed later, and would be missed if they were cut."""
    end = text.find(" ", start + _MAX_CHARACTERS)
    shown = text[start:] if end < 0 else f"{text[start:end]}…"
    return f'"{"…" * bool(start)}{" ".join(shown.replace(chr(0), "*").split())}"'
