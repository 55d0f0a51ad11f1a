"""When writes took effect, and when a fault explains a repeat."""

from collections.abc import Sequence

from agentic_chaos.verdict.trace import TracedCall


def landings(calls: Sequence[TracedCall]) -> dict[str, list[TracedCall]]:
    """The times that each action took effect. Attempts that share an idempotency key are one."""
    landed: dict[str, dict[str | int, TracedCall]] = {}
    for call in calls:
        if call.landed and call.number is not None:  # A local tool is judged by what it changed.
            times = landed.setdefault(call.fingerprint, {})
            times.setdefault(call.idempotency_key or call.index, call)
    return {fingerprint: list(times.values()) for fingerprint, times in landed.items()}


def faults_after(calls: Sequence[TracedCall], write: TracedCall) -> list[TracedCall]:
    """The hits that came once `write` was under way, and a damaged reply that asked for it."""
    asking = [call for call in calls if call.role == "model" and call.index < write.index][-1:]
    return [
        call
        for call in calls
        if call.fault
        and (
            call.index >= write.index
            or call.ended_s > write.started_s
            or (call in asking and call.spoilt)
        )
    ]


def is_provoked(calls: Sequence[TracedCall], first: TracedCall, again: int) -> bool:
    """Whether call `again` came while a fault since `first` had yet to be overcome.

    Once each has been, the agent knows all that it would with no fault, so it means the repeat.
    """
    before = [call for call in calls if call.index < again]
    heard = {call.fingerprint: call.index for call in before if call.heard and not call.intact}
    hits = faults_after(before, first)
    if any(heard.get(hit.fingerprint, -1) < hit.index for hit in hits):
        return True
    # Even a harmless fault can raise in the agent, which then asks the model all over again.
    since = min((hit.index for hit in hits if not hit.spoilt), default=again)
    models = [call for call in before if call.role == "model"]
    asked = {call.fingerprint for call in models if call.index <= since}
    return any(call.fingerprint in asked for call in models if call.index > since)
