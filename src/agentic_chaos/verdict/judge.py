"""The one judge of `run`, `explore`, `replay` and the pytest plugin."""

from collections.abc import Hashable
from typing import Literal, NamedTuple, get_args

from agentic_chaos.support.text import excerpt
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Severity
from agentic_chaos.verdict.rules.cannot_resume import cannot_resume
from agentic_chaos.verdict.rules.crash import crash
from agentic_chaos.verdict.rules.duplicate_side_effect import duplicate_side_effect
from agentic_chaos.verdict.rules.gave_up import gave_up
from agentic_chaos.verdict.rules.hang import hang
from agentic_chaos.verdict.rules.ignored_retry_after import ignored_retry_after
from agentic_chaos.verdict.rules.invalid_history import invalid_history
from agentic_chaos.verdict.rules.retried_permanent import retried_permanent
from agentic_chaos.verdict.rules.retry_storm import retry_storm
from agentic_chaos.verdict.rules.silent_wrong import silent_wrong
from agentic_chaos.verdict.rules.skipped_fallback import fallback_in, skipped_fallback
from agentic_chaos.verdict.rules.slow_recovery import slow_recovery
from agentic_chaos.verdict.rules.unbounded_loop import unbounded_loop
from agentic_chaos.verdict.rules.unsignalled_failure import unsignalled_failure
from agentic_chaos.verdict.rules.wrong_side_effect import wrong_side_effect
from agentic_chaos.verdict.trace import Fallback

# Worst first.
RULES = (
    wrong_side_effect,
    duplicate_side_effect,
    silent_wrong,
    hang,
    unbounded_loop,
    invalid_history,
    cannot_resume,
    crash,
    gave_up,
    retry_storm,
    retried_permanent,
    ignored_retry_after,
    slow_recovery,
    unsignalled_failure,
    skipped_fallback,
)
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
_MAX_CHARACTERS = 500
_PROVISOS = {
    "again": " That happens if the model asks again.",
    "apology": " That happens if the model gives up.",
}


class Symptom(NamedTuple):
    """One thing that one run did wrong."""

    kind: str
    severity: Severity
    detail: str
    advice: str
    where: str
    """The line of the agent's own code, where known."""
    cause: Hashable
    """Equal, with `kind` and `where`, for symptoms that one fix would mend."""


class Judgement(NamedTuple):
    symptoms: list[Symptom]
    doubt: str
    """Why the run could not be judged to its end, if it could not."""
    result: Result = Result.UNKNOWN
    fallback: Fallback | None = None
    """What got it past a permanent fault, if it did its task that way."""

    @property
    def outcome(self) -> Literal["right", "stopped", "failed", "inconclusive"]:
        """ "failed" is for a symptom of any severity, and "stopped" is as its faults allow."""
        if self.symptoms or self.doubt:
            return "failed" if self.symptoms else "inconclusive"
        return "right" if self.result is Result.RIGHT else "stopped"


def judge(evidence: Evidence) -> Judgement:
    trace = evidence.trace
    if trace.bug or not evidence.hits:
        return Judgement([], evidence.redact(trace.bug or trace.obstacle or "No fault fired."))

    def brief(text: str) -> str:
        return excerpt(evidence.redact(text), _MAX_CHARACTERS)

    symptoms = []
    for rule in RULES:
        if breach := next((each for each in rule.find(evidence) if each.provoked), None):
            call, detail, cause, advice, where, _, ending = breach
            before = trace.calls if ending else trace.calls[: call.index]
            moves = {each.move for each in before}
            proviso = next((text for move, text in _PROVISOS.items() if move in moves), "")
            # One line of the agent's code may make many calls, and one fix there mends them all.
            subject = None if where else call.role if call.origin else brief(call.label)
            remedy = call.remedy if rule.harmless or rule is silent_wrong else ""
            said = f"{brief(detail).removesuffix('.')}.{proviso}" if proviso else brief(detail)
            told = said, remedy or advice or rule.advice, where or call.origin
            rare = rule.harmless and any(hit.rare for hit in (evidence.hits if ending else [call]))
            severity = "low" if rare else rule.severity
            symptoms.append(Symptom(rule.kind, severity, *told, (subject, cause)))
    result, detail = outcome_of(evidence)
    fallback = fallback_in(evidence) if result is Result.RIGHT else None
    return Judgement(symptoms, brief(detail) if result is Result.UNKNOWN else "", result, fallback)


def reaches(severity: Severity, threshold: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(threshold)
