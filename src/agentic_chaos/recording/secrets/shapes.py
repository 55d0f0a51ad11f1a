"""Makes a stand-in with the length, punctuation and alphabet of its secret."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from hashlib import shake_256
from string import ascii_lowercase, ascii_uppercase, digits

from agentic_chaos.recording.secrets.expiry import postponed
from agentic_chaos.support.redact.values import JWT, UUID

# A shorter stand-in could be taken for other text, and would give away a weak password.
_MIN_LENGTH = 8
_MIN_MARKED_LENGTH = 20
_MARK = "EXAMPLE"
_BEYOND_ASCII = "àáâäèéêëòóôöùúûü"
_VENDOR = re.compile(r"[a-z]{2,4}[-_](?:(?:live|test|proj|ant)[-_])?(?=.{16})")
_HEX = re.compile(r"[\W0-9a-f]{16,}|[\W0-9A-F]{16,}")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")


def derived(value: str, after: float) -> str:
    """Follows from the value, so it can be recognised later. Not for one that could be guessed.

    A JWT keeps its claims, and its expiry is put off if it lies `after` that time.
    """
    return shaped(value, value, after)


def shaped(value: str, seed: str, after: float) -> str:
    """Follows from `seed`, and from no more of the value than its shape."""
    if JWT.fullmatch(value) and not value.endswith("."):
        head, claims, signature = value.split(".")
        return f"{head}.{_postponed_claims(claims, after)}.{_scrambled(signature, seed, 0)}"
    vendor = None if _HEX.fullmatch(value) else _VENDOR.match(value)
    return _scrambled(value.ljust(_MIN_LENGTH, "0"), seed, vendor.end() if vendor else 0)


def _scrambled(value: str, seed: str, prefix: int) -> str:
    kept = {*range(prefix), *(at for m in _ESCAPE.finditer(value) for at in range(*m.span()))}
    if UUID.fullmatch(value):
        kept |= {14, 19}  # Its version and variant.
    free = [at for at, each in enumerate(value) if each.isalnum() and at not in kept]
    free = free or list(range(len(value)))
    is_hex = bool(_HEX.fullmatch(value))
    classes = (
        digits,
        *(each[: 6 if is_hex else None] for each in (ascii_lowercase, ascii_uppercase)),
    )
    used = [each for each in classes if any(value[at] in each for at in free)] or [ascii_lowercase]
    alphabet, new = "".join(used), list(value)
    draws = shake_256(seed.encode(errors="replace")).digest(len(free))
    for number, (at, draw) in enumerate(zip(free, draws, strict=True)):
        # It starts with one of each class, since rules for passwords and ids ask for them.
        choices = used[-1 - number] if number < len(used) else alphabet
        choices = choices if value[at].isascii() else _BEYOND_ASCII
        new[at] = choices[draw % len(choices)]
    if len(free) >= _MIN_MARKED_LENGTH and not is_hex:
        mark = _MARK if ascii_uppercase in used else _MARK.lower()
        for at, letter in zip(free[-len(mark) :], mark, strict=True):
            new[at] = letter
    return "".join(new)


def _postponed_claims(claims: str, after: float) -> str:
    try:
        text = urlsafe_b64decode(claims + "==").decode()
    except ValueError:
        return claims
    later = re.sub(
        r'("exp"\s*:\s*)(\d+)', lambda found: found[1] + postponed(found[2], after), text
    )
    return claims if later == text else urlsafe_b64encode(later.encode()).decode().rstrip("=")
