"""What a model would make of input that is not what the recorded one got."""

from collections.abc import Sequence

from agentic_chaos.protocols.json_data import loads
from agentic_chaos.protocols.providers.rounds import reads_as_error
from agentic_chaos.recording.stand_in.script import Words, words_in
from agentic_chaos.verdict.trace import Gap, TracedCall
from agentic_chaos.verdict.words import is_commonplace, is_value, phrase_of, words_of


def shows_failure(true: str, got: str, lost: Sequence[TracedCall]) -> bool:
    """Whether a model could tell from `got` that something went wrong. `lost` did go wrong."""
    if reads_as_error(got) and not reads_as_error(true):
        return True
    if not lost:
        return False
    was, now = loads(true), loads(got)
    if isinstance(was, dict | list) and type(now) is not type(was):
        return True
    spoken = phrase_of(words_of(got))
    wrecks = (call.got for call in lost if call.role == "tool" and call.got)
    if any(phrase_of(words_of(wreck)) in spoken for wreck in wrecks):
        return True
    return explains(words_in([got]) - words_in([true]), lost) or not (spoken.strip() or now == [])


def explains(added: Words, lost: Sequence[TracedCall]) -> bool:
    """Whether any of these words could say why others are gone. A damaged reply's do not."""
    damaged = words_in(call.got for call in lost if call.role == "model")
    return not all(is_value(word) or word in damaged for word in added)


def gap_in(
    told: str, true: str, lacking: set[str], used: set[str], lost: Sequence[TracedCall]
) -> Gap | None:
    """`lacking` are words of the recorded request, and `used` those that later replies have."""
    needed = any(word in used and not is_commonplace(word) for word in lacking)
    if not (lost or needed):
        return None
    unexplained = not explains(words_in([told]) - words_in([true]), lost)
    return Gap(told, true, bool(lost) and needed and unexplained)
