"""What a sound agent never does on the wire. Contracts, `run` and `explore` judge with these."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from agentic_chaos.chaos.attempt import Facts

# An SDK's own three attempts at a quota error are not the agent's doing.
MAX_ATTEMPTS_AT_PERMANENT = 3
MAX_ATTEMPTS_AT_FAILING = 10
PERMANENT_ERRORS = ("auth", "forbidden", "quota", "context")
# Timers may fire a little early.
RETRY_AFTER_LEEWAY = 0.05


class Breach(NamedTuple):
    call: Facts
    detail: str


def streaks(calls: Sequence[Facts]) -> Iterator[list[Facts]]:
    """Each run of two or more attempts at one call, where all but perhaps the last had failed.

    A tool call that the model asks for again starts a new run: that is not the code retrying.
    """
    open_runs: dict[str, list[Facts]] = {}
    last_model_reply = -1
    for call in calls:
        run = open_runs.get(call.fingerprint)
        if run and run[-1].failed and (call.role == "model" or run[-1].number > last_model_reply):
            run.append(call)
        else:
            if run and len(run) > 1:
                yield run
            open_runs[call.fingerprint] = [call]
        if call.role == "model" and not call.failed:
            last_model_reply = call.number
    yield from (run for run in open_runs.values() if len(run) > 1)


def early_retries(calls: Sequence[Facts]) -> Iterator[Breach]:
    for run in streaks(calls):
        for told, again in pairwise(run):
            # A call that was already under way is a twin, not a retry.
            if told.retry_after and again.started_s >= told.ended_s:
                waited = again.started_s - told.started_s
                if waited < told.retry_after * (1 - RETRY_AFTER_LEEWAY):
                    yield Breach(
                        again,
                        f"{again.label} was tried again after {waited:.1f} s, "
                        f"though Retry-After said {told.retry_after:g} s.",
                    )


def permanent_retries(
    calls: Sequence[Facts], limit: int = MAX_ATTEMPTS_AT_PERMANENT
) -> Iterator[Breach]:
    for run in streaks(calls):
        futile = [call for call in run if call.error_kind in PERMANENT_ERRORS]
        if len(futile) > limit:
            yield Breach(
                futile[0],
                f"{run[0].label} was tried {len(futile)} times, "
                f"though no retry can mend its {futile[0].error_kind} error.",
            )


def retry_storms(calls: Sequence[Facts]) -> Iterator[Breach]:
    for run in streaks(calls):
        if len(run) > MAX_ATTEMPTS_AT_FAILING:
            yield Breach(run[0], f"{run[0].label} was tried {len(run)} times in a row.")


def invalid_histories(calls: Sequence[Facts]) -> Iterator[Breach]:
    for call in calls:
        if call.history_error:
            yield Breach(
                call, f"Call {call.number} sent a history that is rejected: {call.history_error}"
            )


def landings(calls: Sequence[Facts]) -> dict[str, list[Facts]]:
    """The times that each write took effect. Attempts that share an idempotency key are one."""
    landed: dict[str, list[Facts]] = defaultdict(list)
    keys = set()
    for call in calls:
        if call.landed and (call.fingerprint, call.idempotency_key or call.number) not in keys:
            keys.add((call.fingerprint, call.idempotency_key or call.number))
            landed[call.fingerprint].append(call)
    return dict(landed)


def duplicate_writes(
    calls: Sequence[Facts], meant: Mapping[str, Sequence[Facts]] | None = None
) -> Iterator[Breach]:
    """Writes that landed more often than in `meant`, a clean run's landings.

    With no clean run to go by, an agent may mean to repeat a write, so only a repeat that a fault
    can explain counts.
    """
    if any(call.fault == "tool_loop" for call in calls):
        return
    for fingerprint, times in landings(calls).items():
        if times[0].idempotent or len(times) < 2:
            continue
        if meant is not None and fingerprint in meant:
            allowed = len(meant[fingerprint])
            pairs = [(times[allowed - 1], times[allowed])] if len(times) > allowed else []
        else:
            pairs = [pair for pair in pairwise(times) if _provoked(calls, *pair)]
        for first, again in pairs[:1]:
            yield Breach(
                again,
                f"{first.label} landed {len(times)} times: {_who_asked(calls, first, again)}.",
            )


def _provoked(calls: Sequence[Facts], first: Facts, again: Facts) -> bool:
    between = [call for call in calls if first.number <= call.number < again.number]
    if any(call.failed for call in between):
        return True
    asking = [call for call in calls if call.role == "model" and call.number < first.number]
    return bool(asking) and asking[-1].fault == "duplicate_tool_call"


def _who_asked(calls: Sequence[Facts], first: Facts, again: Facts) -> str:
    models = [call for call in calls if call.role == "model" and not call.failed]
    before = {call.fingerprint for call in models if call.number < first.number}
    between = {call.fingerprint for call in models if first.number < call.number < again.number}
    if before & between:
        return "the code started the task again"
    if between:
        return "the model asked again"
    return "the code sent it again" if first.failed else "the model asked twice and the code obeyed"
