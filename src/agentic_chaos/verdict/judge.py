"""The one judge of `run`, `explore`, `replay` and the pytest plugin."""

from collections.abc import Hashable
from typing import Literal, NamedTuple, get_args

from agentic_chaos.support.text import excerpt
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.library_advice import tip_for
from agentic_chaos.verdict.outcome import Result, outcome_of
from agentic_chaos.verdict.rule import Breach, Rule, Severity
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
from agentic_chaos.verdict.suspects import Focus, ShownLine, focus_of
from agentic_chaos.verdict.trace import Fallback
from agentic_chaos.verdict.trouble import client_of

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
    """Equal, with `kind`, for symptoms that one fix would mend."""
    variant: Hashable = None
    indirect: bool = False
    """This and `variant` are as in `Breach`."""
    focus: Focus = Focus()
    frames: tuple[ShownLine, ...] = ()
    lines: tuple[ShownLine, ...] = ()
    """This and `frames` are filled in by whoever can read the agent's source."""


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
    symptoms = [
        _symptom(rule, breach, evidence)
        for rule in RULES
        if (breach := next((each for each in rule.find(evidence) if each.provoked), None))
    ]
    result, detail = outcome_of(evidence)
    fallback = fallback_in(evidence) if result is Result.RIGHT else None
    doubt = excerpt(evidence.redact(detail), _MAX_CHARACTERS) if result is Result.UNKNOWN else ""
    return Judgement(symptoms, doubt, result, fallback)


def _symptom(rule: Rule, breach: Breach, evidence: Evidence) -> Symptom:
    call, hits = breach.call, evidence.hits
    moves = {each.move for each in evidence.calls[: None if breach.ending else call.index]}
    detail = excerpt(evidence.redact(breach.detail), _MAX_CHARACTERS)
    if proviso := next((text for move, text in _PROVISOS.items() if move in moves), ""):
        detail = f"{detail.removesuffix('.')}.{proviso}"
    rare = rule.harmless and any(hit.rare for hit in (hits if breach.ending else [call]))
    stack = breach.stack or call.stack
    # One line of the agent's code may make many calls, and one fix there mends them all.
    place = (call.origin, client_of(call)) if breach.placed else None
    tip = tip_for(rule.kind, call if call.fault else hits[-1], evidence.calls, breach.indirect)
    return Symptom(
        rule.kind,
        "low" if rare else rule.severity,
        detail,
        f"{breach.advice or rule.advice} {tip}".rstrip(),
        stack[0] if stack else "",
        (place, breach.cause),
        breach.variant,
        breach.indirect,
        focus_of(call, stack, rule.topic, hits, breach.ending),
    )


def reaches(severity: Severity, threshold: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(threshold)
