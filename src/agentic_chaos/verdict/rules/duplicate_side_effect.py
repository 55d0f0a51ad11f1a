"""An action took effect more often than the agent meant."""

from collections.abc import Iterator
from enum import Enum

from agentic_chaos.verdict.advice import IF_IT_ONLY_READS
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.local_writes import Cause
from agentic_chaos.verdict.rule import Breach, rule
from agentic_chaos.verdict.trace import TracedCall

_ADD_A_KEY = (
    "Send an idempotency key that is the same for every attempt at one action, or check the "
    "service's state before trying a write again. If it has a key under a name that is not known "
    "here, give --idempotency-key NAME."
)
_KEEP_THE_KEY = (
    "The repeat had another idempotency key. Derive the key from the task's id and the action's "
    "data: not from the attempt, the tool call's id or the model's wording."
)
_LASTING = (
    "Give the write a key that outlives the process: derive it from the task's own id, or save it "
    "in a checkpoint before the write. A checkpoint after the write leaves a gap."
)
_ONCE = (
    "Make the tool safe to run twice: give each action a key that does not depend on its wording, "
    "and let a unique constraint or a look at the state turn the second run away. If what it "
    "writes is only a note, give --read-only '*NAME'."
)


class Repeater(Enum):
    RESTART = "the code started the task again"
    RESUME = "before it was interrupted, and again when it was resumed"
    MODEL = "the code obeyed a second request from the model"
    RETRY = "the code sent it again"
    DOUBLED_CALL = "the model asked twice and the code obeyed"


@rule("high", topic="key idempotency uuid")
def duplicate_side_effect(evidence: Evidence) -> Iterator[Breach]:
    for first, again, *_ in evidence.duplicates:
        if not evidence.looked_in_vain(first, again):
            who = _who_repeated(evidence, first, again)
            times = sum(
                call.landed and call.fingerprint == first.fingerprint for call in evidence.calls
            )
            held = " The repeat was held back, and got the first reply." if again.fate else ""
            did = "was sent" if held else "landed"
            resumed, has_key = who is Repeater.RESUME, again.idempotency_key is not None
            advice = _LASTING if resumed else _KEEP_THE_KEY if has_key else _ADD_A_KEY
            yield Breach(
                again,
                f"{first.label} {did} {times} times: {who.value}.{held}",
                (resumed, has_key),  # Whoever repeats the write, one good key turns it away.
                advice if has_key else f"{advice} {IF_IT_ONLY_READS}",
                variant=who,
                indirect=who is not Repeater.RETRY,
            )
    if (wrong := evidence.wrong_state) and wrong.cause is Cause.REPEAT:
        effect = wrong.effect
        resumed = evidence.trace.lives > 1
        when = " when the agent was resumed" * resumed
        detail = f"The {effect.label} took effect again{when}, so {wrong.difference}."
        asking = evidence.calls[effect.asked_by]
        yield Breach(
            asking,
            detail,
            (effect.label, resumed),
            _LASTING if resumed else _ONCE,
            (effect.origin,),
            ending=True,
            placed=False,
        )


def _who_repeated(evidence: Evidence, first: TracedCall, again: TracedCall) -> Repeater:
    if again.life > first.life:
        return Repeater.RESUME
    models = [call for call in evidence.calls if call.role == "model" and not call.failed]
    before = {call.fingerprint for call in models if call.index < first.index}
    between = {call.fingerprint for call in models if first.index < call.index < again.index}
    if between:
        return Repeater.RESTART if before & between else Repeater.MODEL
    doubled = evidence.model_doubled_a_call
    return Repeater.DOUBLED_CALL if doubled and not first.failed else Repeater.RETRY
