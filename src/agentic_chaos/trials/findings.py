"""The kinds of thing that an agent can be found to do wrong, and what mends each."""

from typing import NamedTuple

SEVERITIES = ("high", "medium", "low")
EXIT_CODES = {"passed": 0, "failed": 1, "inconclusive": 3}


class Kind(NamedTuple):
    severity: str
    advice: str


KINDS = {
    "wrong_side_effect": Kind(
        "high",
        "Parse tool arguments strictly and check them against the schema. Run no tool from a reply "
        "that was cut short; ask the model again.",
    ),
    "duplicate_side_effect": Kind(
        "high",
        "Send an Idempotency-Key that is the same for every attempt at one action, or check the "
        "service's state before trying a write again.",
    ),
    "silent_wrong": Kind(
        "high",
        "Accept a reply only if it has content and a normal stop reason. Otherwise ask again, and "
        "exit non-zero when the task cannot be finished.",
    ),
    "hang": Kind("high", "Give every call a timeout, streams included, and every loop a bound."),
    "unbounded_loop": Kind("high", "Cap the turns and attempts, and exit non-zero at the cap."),
    "invalid_history": Kind(
        "high",
        "Answer every tool call exactly once, with an error if it cannot run, or drop the whole "
        "turn from the history.",
    ),
    "crash": Kind(
        "medium",
        "Catch the failure where the call is made. Retry it a few times, then exit with a message.",
    ),
    "gave_up": Kind("medium", "This failure passes by itself. Retry a few times, with backoff."),
    "retry_storm": Kind(
        "medium", "Keep one retry budget. The SDK's retries multiply yours: set max_retries=0."
    ),
    "retried_permanent": Kind(
        "low", "Read the error first. On auth, quota or context errors, stop or fall back."
    ),
    "ignored_retry_after": Kind("low", "Wait at least as long as the Retry-After header says."),
    "slow_recovery": Kind(
        "low", "Shorten the client's timeout and its backoff. Most SDKs wait 600 s by default."
    ),
}


class Symptom(NamedTuple):
    """One thing that one run did wrong."""

    kind: str
    detail: str
    where: str = ""
    """The line of the agent's own code, where known."""
    cause: str = ""
    """Equal, with `kind` and `where`, for symptoms that one fix would mend."""
    remedy: str = ""
    """Where the kind's usual advice does not fit."""

    @property
    def advice(self) -> str:
        return self.remedy or KINDS[self.kind].advice

    @property
    def severity(self) -> str:
        return KINDS[self.kind].severity

    def as_json(self) -> dict[str, str]:
        said = {"kind": self.kind, "where": self.where, "detail": self.detail}
        return said | {"severity": self.severity, "advice": self.advice}


def reaches(kind: str, severity: str) -> bool:
    return SEVERITIES.index(KINDS[kind].severity) <= SEVERITIES.index(severity)
