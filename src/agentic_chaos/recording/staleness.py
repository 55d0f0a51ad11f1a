"""Whether today's agent still sends what a recording has, apart from noise."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.identity import Identifier
from agentic_chaos.recording.difference import contrast
from agentic_chaos.recording.index import Recorded
from agentic_chaos.recording.noise import differences, tokens_of
from agentic_chaos.recording.secrets import Secrets
from agentic_chaos.support.redact import MASK
from agentic_chaos.support.redact.names import in_place

StoredNoise = tuple[tuple[int, int, tuple[int, ...]], ...]

_LOCAL_PORT = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d+)?")
_NAMED = r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_READING = re.compile(
    rf"(?:\d\d?\w* )?(?:{_NAMED},? ?)+(?:\d\d?\w*)?(?:,? \d{{4}})?"
    r"|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[\w:.+-]*|\d\d?:\d\d[\d:.]*(?: ?[AP]M)?"
)
_VALUE_ENDS = re.compile(r"""[\s"',&]""")
_MIN_PLACE_CHARACTERS = 4


class _Unmasked(Identifier):
    def is_data(self, header: str) -> bool:
        return False

    def normalise(self, endpoint: str, path: str, text: str) -> str:
        return _LOCAL_PORT.sub("loopback", text)


class Audit:
    """Compares the requests of runs with no fault with the recorded ones that answered them.

    A difference is noise if two runs of one code showed it: today's, or those in `stored`. It is
    also excused where the recording had a secret, or today's request names one of this machine's
    `places`.
    """

    def __init__(self, stored: StoredNoise, secrets: Secrets, places: Collection[str]) -> None:
        self._stored = {(position, field): set(spots) for position, field, spots in stored}
        self._secrets = secrets
        self._places = [place for place in places if len(place) >= _MIN_PLACE_CHARACTERS]
        self._identify = _Unmasked(50_000).identify
        self._recorded: dict[int, Recorded] = {}
        self._sent: dict[int, list[Sequence[tuple[str, str]]]] = defaultdict(list)
        self._verbatim: set[int] = set()

    def note(self, recorded: Recorded, sent: Call, *, verbatim: bool) -> None:
        if verbatim:
            self._verbatim.add(recorded.position)
        else:
            self._recorded[recorded.position] = recorded
            self._sent[recorded.position].append(self._identify(sent).fields)

    def noise(self) -> StoredNoise:
        """Every difference, for a recording that today's code has just made."""
        return tuple(
            (*first, tuple(sorted({spot for each in sent for spot in _differing(old, each)})))
            for first, _, _, old, sent in self._changed_fields(self._sent)
        )

    def unexplained(self, *, clock_was_moved: bool) -> str | None:
        """The first difference that is not noise. Unless the clock was moved, any date may be."""
        changed = self._changed_fields(self._sent.keys() - self._verbatim)
        for first, recorded, path, old, sent in changed:
            known = self._stored.get(first, set())
            # An opaque value in a prompt or a body is more likely another id than a new key.
            in_url = path.startswith("/") or f"{path}=" in recorded.call.request.url
            rotates = in_url or MASK in old + sent[0] or bool(in_place(path, old, "field"))
            if not any(
                self._is_noise(old, new, sent, known, clock_was_moved, rotates) for new in sent
            ):
                return f"{recorded.call.label} now has {contrast(path, old, sent[0])}"
        return None

    def _changed_fields(
        self, positions: Collection[int]
    ) -> Iterator[tuple[tuple[int, int], Recorded, str, str, tuple[str, ...]]]:
        """Each with where its text first stands, since a conversation repeats its turns."""
        first: dict[tuple[str, str], tuple[int, int]] = {}
        given, hidden = set(), self._secrets.hidden
        for position in sorted(positions):
            recorded = self._recorded[position]
            fields = self._identify(recorded.call).fields
            runs = [each for each in self._sent[position] if len(each) == len(fields)]
            for number, (path, old) in enumerate(fields):
                sent = tuple(run[number][1] for run in runs)
                if any(text != old for text in sent):
                    old, sent = hidden(old), tuple(map(hidden, sent))
                if any(text != old for text in sent) and (old, sent) not in given:
                    given.add((old, sent))
                    yield (
                        first.setdefault((path, old), (position, number)),
                        recorded,
                        path,
                        old,
                        sent,
                    )

    def _is_noise(
        self,
        old: str,
        new: str,
        others: Sequence[str],
        known: set[int],
        clock_was_moved: bool,
        rotates: bool,
    ) -> bool:
        varying = {spot for other in others for spot in _differing(new, other)}
        today = time.strftime("%Y-%m-%d")
        spans = [m.span() for m in _READING.finditer(new) if not clock_was_moved or today in m[0]]
        spans += [m.span() for place in self._places for m in re.finditer(re.escape(place), new)]
        olds, news = tokens_of(old), tokens_of(new)
        varying.update(_spots_within(news, spans))
        return all(
            _covers(varying, news, their_start, their_end)
            or (_covers(known, olds, start, end) and their_end - their_start <= max(end - start, 1))
            or (rotates and self._secrets.holds_stand_in(_whole_value(olds, start, end)))
            for start, end, their_start, their_end in differences(olds, news)
        )


@lru_cache(256)
def _differing(text: str, other: str) -> frozenset[int]:
    """Odd spots are the tokens of `text`, and even ones lie between them."""
    changes = differences(tokens_of(text), tokens_of(other))
    return frozenset(spot for start, end, *_ in changes for spot in range(2 * start, 2 * end + 1))


def _covers(spots: set[int], tokens: Sequence[str], start: int, end: int) -> bool:
    words = [2 * place + 1 for place in range(start, end) if tokens[place][0].isalnum()]
    return spots.issuperset(words or [2 * start])


def _spots_within(tokens: Sequence[str], spans: Sequence[tuple[int, int]]) -> Iterator[int]:
    offset = 0
    for place, token in enumerate(tokens if spans else ()):
        if any(start < offset + len(token) and offset < end for start, end in spans):
            yield from range(2 * place, 2 * place + 3)
        offset += len(token)


def _whole_value(tokens: Sequence[str], start: int, end: int) -> str:
    while start and not _VALUE_ENDS.match(tokens[start - 1]):
        start -= 1
    while end < len(tokens) and not _VALUE_ENDS.match(tokens[end]):
        end += 1
    return "".join(tokens[start:end])
