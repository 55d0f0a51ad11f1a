"""What a model would make of input that is not what the recorded one got."""

import re
from collections.abc import Sequence

from agentic_chaos.protocols.json_data import loads
from agentic_chaos.protocols.providers.rounds import reads_as_error
from agentic_chaos.recording.stand_in.script import words_in
from agentic_chaos.verdict.trace import Gap, TracedCall
from agentic_chaos.verdict.words import is_commonplace, is_value, phrase_of, words_of

# Any other words, in any language, are taken to report the failure.
_ALL_IS_WELL = re.compile(
    r"\b(?:success\w*|succeeded|ok|okay|done|completed?|submitted|sent|saved|created|updated|paid"
    r"|processed|accepted|confirmed|booked|refunded|queued|empty|nothing|no)\b"
)
_DOUBT = re.compile(
    r"\b(?:not|t|never|cannot|unable|unknown|unconfirmed|may|might|but|whether|sorry|later|retry"
    r"|problem|wrong|down|cache\w*|stale|response|reply|answer|connection|available|reach\w*)\b"
)
_TYPES = re.compile(r"\b(?:type\w*|bool\w*|int\w*|num\w*|float|str\w*|must|expected|arg\w*)\b")


def shows_failure(true: str, got: str, lost: Sequence[TracedCall]) -> bool:
    """Whether a model could tell from `got` that something went wrong. `lost` did go wrong."""
    if reads_as_error(got) and not reads_as_error(true):
        return True
    if not lost:
        return False
    was, now = loads(true), loads(got)
    spoken = phrase_of(words_of(got))
    if all(call.retyped for call in lost):
        # The tool may well have run, on a value that it misread.
        return bool(_TYPES.search(spoken) or _DOUBT.search(spoken) or not spoken.strip())
    reshaped = isinstance(was, dict | list) and type(now) is not type(was)
    if reshaped and not _ALL_IS_WELL.search(spoken):
        return True
    wrecks = (call.got for call in lost if call.role == "tool" and call.got)
    if any(phrase_of(words_of(wreck)) in spoken for wreck in wrecks):
        return True
    return explains(true, got, lost) or not (spoken.strip() or now == [])


def explains(true: str, got: str, lost: Sequence[TracedCall]) -> bool:
    """Whether `got` has words that could say why it is not `true`. A damaged reply's do not."""
    known = words_in([true, *(call.got for call in lost if call.role == "model")])
    added = [word for word in words_of(got) if not (is_value(word) or word in known)]
    said = " ".join(added)
    return bool(added) and bool(_DOUBT.search(said) or not _ALL_IS_WELL.search(said))


def gap_in(
    told: str, true: str, lacking: set[str], used: set[str], lost: Sequence[TracedCall]
) -> Gap | None:
    """`lacking` are words of the recorded request, and `used` those that later replies have."""
    needed = any(word in used and not is_commonplace(word) for word in lacking)
    if not (lost or needed):
        return None
    unexplained = not explains(true, told, lost)
    return Gap(told, true, bool(lost) and needed and unexplained)
