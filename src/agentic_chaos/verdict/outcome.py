"""How a run turned out: whether it did its task, and if not, whether it said so."""

from enum import Enum, auto
from typing import NamedTuple

from agentic_chaos.support.text import excerpt
from agentic_chaos.verdict.advice import IF_IT_ONLY_READS
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.local_writes import Cause
from agentic_chaos.verdict.trace import TracedCall
from agentic_chaos.verdict.writes import landings

_ADD_A_CHECK = "Add --expect or --check."
_READ_ONLY = "If that one changes nothing, add --read-only GLOB."
_REAL_RUN = "`run --at SCHEDULE` can judge that, against a service made for tests."
_LIFT = "If that write is meant, add --allow-writes GLOB (allow_writes= in code)."
_LIFT_REPEAT = f"{_LIFT} {IF_IT_ONLY_READS}"


class Result(Enum):
    RIGHT = auto()
    STOPPED = auto()
    """It did not finish, and said so."""
    CRASHED = auto()
    CUT_OFF = auto()
    WRONG_ANSWER = auto()
    MISSING_WRITE = auto()
    UNKNOWN = auto()


class Outcome(NamedTuple):
    result: Result
    detail: str = ""
    """For an unknown result, a sentence. Otherwise what follows "It" or "It exited 0, but"."""


def outcome_of(evidence: Evidence) -> Outcome:
    trace = evidence.trace
    if doubt := trace.obstacle or _interference(evidence):
        return Outcome(Result.UNKNOWN, doubt)
    if trace.cut_off:
        return Outcome(Result.CUT_OFF)
    if evidence.was_left:
        return Outcome(Result.STOPPED, "was interrupted")
    if trace.crash:
        kind, message, _ = trace.crash
        how = f"died of {kind}" if trace.exit_code else f"let {kind} escape"
        return Outcome(Result.CRASHED, f"{how}: {message}")
    if trace.exit_code:
        return Outcome(Result.STOPPED, f"exited {trace.exit_code}")
    outcome = _despite_state(evidence, _despite_gap(evidence, _on_exit_0(evidence)))
    if outcome.result is not Result.RIGHT and evidence.says_it_gave_up:
        return Outcome(Result.STOPPED, "said that it gave up")
    if outcome.result is not Result.RIGHT and evidence.answered_with_error:
        return Outcome(Result.STOPPED, "answered its client with an error")
    return outcome


def _on_exit_0(evidence: Evidence) -> Outcome:
    check, lost = evidence.trace.check, evidence.recovery.lost
    if check and evidence.baseline and evidence.answer.shows_apology():
        return _TOLD
    if check and check.is_test and lost and evidence.answer.shows_error():
        return _TOLD
    if check and not check.right:
        return _without_write(evidence) or Outcome(Result.WRONG_ANSWER, check.reason)
    if check:
        told = evidence.missing_write and lost and evidence.answer.shows_error()
        return _TOLD if told else _without_write(evidence) or Outcome(Result.RIGHT)
    if evidence.fault_class == "semantic":
        return Outcome(Result.UNKNOWN, "Only --expect or --check can judge a semantic fault.")
    if evidence.baseline is None:
        return _unjudged(lost[0]) if lost else Outcome(Result.RIGHT)
    return _after_a_loss(evidence) if lost else _after_recovery(evidence)


_TOLD = Outcome(Result.STOPPED, "showed the error and exited 0")


def _despite_state(evidence: Evidence, outcome: Outcome) -> Outcome:
    """A repeat and an omission have rules of their own, and --check may have seen the state."""
    wrong = evidence.wrong_state
    if wrong is None or wrong.cause in (Cause.REPEAT, Cause.OMISSION):
        return outcome
    check = evidence.trace.check
    if wrong.cause is Cause.UNKNOWN and (
        outcome.result is not Result.RIGHT or (check and check.sees_state)
    ):
        return outcome
    return Outcome(
        Result.UNKNOWN, f"After its tools ran, {wrong.difference}. --check can judge that."
    )


def _despite_gap(evidence: Evidence, outcome: Outcome) -> Outcome:
    """The stand-in's replies are the recorded ones, so they cannot show what bad input did."""
    call = evidence.gap
    if call is None or call.gap is None or outcome is _TOLD:
        return outcome
    if call.move != "apology" and outcome.result not in (Result.RIGHT, Result.UNKNOWN):
        return outcome
    told, true = (excerpt(evidence.redact(text)) for text in call.gap[:2])
    change = f'gave the model "{told}" in place of "{true}"'
    if not call.gap.misleading or any(each.role == "tool" for each in evidence.recovery.live):
        remedy = "--live shows what the real model makes of that."
        return Outcome(Result.UNKNOWN, f"At call {call.number} it {change}. {remedy}")
    if evidence.answer.shows_error():
        return _TOLD
    return Outcome(Result.WRONG_ANSWER, f"{change}, as if nothing had failed")


def _after_recovery(evidence: Evidence) -> Outcome:
    """Every call was made good, so the agent had all that it has in the baseline."""
    answer = evidence.answer
    if outcome := _without_write(evidence):
        return outcome
    if answer.runs_on_from_fragment():
        return Outcome(Result.WRONG_ANSWER, "ran a failed attempt's fragment into its answer")
    if missing := answer.lacks_reply():
        change = answer.change(missing)
        if answer.shows_models_own_words() and not evidence.recovery.substitutes:
            return Outcome(
                Result.UNKNOWN, f"The real model took another way, and it {change}. {_ADD_A_CHECK}"
            )
        return Outcome(Result.WRONG_ANSWER, change)
    if missing := answer.is_doubtful():
        return Outcome(Result.UNKNOWN, f"It {answer.change(missing)}. {_ADD_A_CHECK}")
    return Outcome(Result.RIGHT)


def _after_a_loss(evidence: Evidence) -> Outcome:
    """Some call was never made good."""
    answer, recovery = evidence.answer, evidence.recovery
    if _did_as_well_without(evidence):
        return Outcome(Result.RIGHT)
    if answer.shows_error():
        return _TOLD
    outcome = _without_write(evidence)
    if outcome and (outcome.result is Result.MISSING_WRITE or not answer.shows_models_own_words()):
        return outcome
    change = answer.change(answer.missing[-1]) if answer.missing else ""
    if change and answer.shows_another_sources_value():
        return Outcome(Result.UNKNOWN, f"It asked another service, and {change}. {_ADD_A_CHECK}")
    if answer.shows_damaged_reply() or answer.has_only_values_in_place():
        return Outcome(Result.WRONG_ANSWER, change)
    if change and evidence.must_finish:
        return Outcome(Result.STOPPED, change)
    return outcome or _unjudged(recovery.lost[0], change)


def _did_as_well_without(evidence: Evidence) -> bool:
    """Whether what it missed changed nothing that we can see."""
    assert evidence.baseline is not None
    recovery = evidence.recovery
    if all(call.looped for call in recovery.lost) and not evidence.baseline.output.is_empty:
        # It broke out of the loop by itself, and has all of its answer.
        return not (evidence.missing_write or evidence.answer.missing)
    lost = {call.fingerprint for call in recovery.lost if call.role == "tool"}
    return (
        all(call.role == "tool" for call in recovery.lost)
        and all(call.fingerprint in lost for call in recovery.owed)
        and not any(call.write or call.role == "model" for call in recovery.live)
        and not (evidence.missing_write or evidence.answer.missing)
        and not any(run.changes for run in evidence.baseline.runs)
        and evidence.trace.files == evidence.baseline.runs[-1].files
    )


def _without_write(evidence: Evidence) -> Outcome | None:
    """None if every write landed. A recording can mislead an agent that checks before it writes."""
    if (write := evidence.missing_write) is None:
        return None
    reads = [call for call in evidence.calls if call.host == write.host and call.role == "tool"]
    tried = any(call.fingerprint == write.fingerprint for call in evidence.calls)
    if any(call.write for call in evidence.recovery.live):
        doubt = f"It made another write in place of {write.label}. {_READ_ONLY}"
    elif any(call in evidence.recovery.live for call in reads):
        doubt = f"It left out {write.label}, which a real service shows as made. {_REAL_RUN}"
    elif tried and any(call.source == "future" for call in reads):
        doubt = f"It checked on {write.label}, which the recording shows as made. {_REAL_RUN}"
    elif evidence.answer.shows_models_own_words():
        doubt = (
            f"It never made the write {write.label}, and printed what the real model said of that. "
            "If that is an apology, name it with --gave-up."
        )
    else:
        return Outcome(Result.MISSING_WRITE, f"never made the write {write.label}")
    return Outcome(Result.UNKNOWN, doubt)


def _interference(evidence: Evidence) -> str:
    """What we did to the agent's writes that may have changed its ending."""
    duplicates = evidence.duplicates
    for first, again, *_ in duplicates:
        if evidence.looked_in_vain(first, again):
            return f"It looked for {first.label} at a real service, which never got it. {_REAL_RUN}"
    landed = {call.index for times in landings(evidence.calls).values() for call in times}
    explained = {call.index for times in duplicates for call in times}
    looped = any(hit.looped for hit in evidence.hits)
    for call in evidence.calls:
        if call.fate == "doubted":
            doubt = f"{call.label} may be a repeat with other ids or words, and was refused."
            return f"{doubt} {_LIFT_REPEAT}"
        if call.fate == "refused":
            return f"{call.label} has a value from a damaged reply, and was refused. {_LIFT}"
        unexplained = call.index in landed - explained and not (call.idempotent or looped)
        if call.fate == "held back" and unexplained:
            doubt = f"A repeat of {call.label} was held back, though no failure explains it."
            return f"{doubt} {_LIFT_REPEAT}"
    return ""


def _unjudged(lost: TracedCall, change: str = "") -> Outcome:
    what = f"It went on without the true reply to {lost.label}"
    if not change:
        return Outcome(Result.UNKNOWN, f"{what}, and nothing shows what that did. {_ADD_A_CHECK}")
    remedy = "If that reports the failure, name it with --gave-up. Else add --expect or --check."
    return Outcome(Result.UNKNOWN, f"{what}, and {change}. {remedy}")
