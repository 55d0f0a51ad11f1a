"""An attempt as the plain data that the judge reads."""

from functools import lru_cache
from http import HTTPStatus

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.chaos.hits import Site
from agentic_chaos.chaos.taint import retyped_values
from agentic_chaos.protocols.fields import leaves, reply_fields
from agentic_chaos.protocols.http import header
from agentic_chaos.protocols.json_data import digest, loads
from agentic_chaos.protocols.providers.conversation import ModelReply
from agentic_chaos.protocols.providers.wording import APOLOGY_OPENING
from agentic_chaos.protocols.service import TOO_LONG_BYTES, retry_after, status_kind
from agentic_chaos.verdict.trace import Aspect, TracedCall

# These failures bring no message of their own. This is how clients and parsers word them.
_NO_REPLY = (
    *("timed out", "timeout", "readtimeout", "connection error", "connection aborted"),
    *("connection reset", "connection closed", "closed connection", "connection broken"),
    *("server disconnected", "incompleteread", "fetch failed", "socket hang up"),
)
_NOT_JSON = (
    *("expecting value", "expecting property name", "expecting delimiter"),
    *("unterminated string", "unexpected token", "unexpected end of json"),
)
_TELLING_WORDS = 6
_TELLING_CHARACTERS = 6


def traced(attempt: Attempt) -> TracedCall:
    """Without what was said, which `with_content` adds."""
    call, status, fault = attempt.call, attempt.status, attempt.fault
    refusal = attempt.delivered if status and status >= 400 else None
    key = call.idempotency_key if call.write else None
    part, local = attempt.part, call.protocol.is_local_tool
    carried_out = call.acts and (attempt.landed or attempt.fate == "held back")
    looped = attempt.outcome == "looped"
    intact = attempt.damaged and not (looped or attempt.errored) and _is_intact(attempt)
    cut_short = attempt.broke not in (None, "closed") or attempt.outcome == "errored"
    return TracedCall(
        index=attempt.index,
        role=call.kind,
        label=call.label,
        fingerprint=attempt.fingerprint,
        started_s=attempt.started,
        ended_s=attempt.started if attempt.ended is None else attempt.ended,
        http_status=status,
        failed=attempt.errored or (attempt.damaged and not looped),
        fault=fault.name if fault else None,
        fault_class=fault.category if fault else None,
        write=call.write,
        landed=attempt.changed_state if local else carried_out,
        idempotent=call.idempotent,
        idempotency_key=key and digest(key),
        retry_after=retry_after(refusal.headers) if refusal else None,
        error_kind=refusal
        and (call.dialect.error_kind(refusal) if call.dialect else status_kind(refusal.status)),
        history_error=attempt.identity.history_error,
        origin=call.request.origin,
        callers=call.request.stack[1:],
        via=call.request.via,
        lane=call.request.lane,
        damaged=attempt.damaged,
        intact=intact,
        looped=looped,
        fate=attempt.fate,
        host=call.route.host,
        broke=status is None or (status < 400 and cut_short),
        outwaited=attempt.outwaited,
        has_timeout=attempt.outwaited and not attempt.kept_alive and _declares_timeout(attempt),
        source="recording" if local else attempt.source,
        verbatim=attempt.verbatim,
        taint=attempt.taint,
        rare=fault is not None and fault.rare,
        lingered=fault is not None and attempt.lingered,
        kept_alive=attempt.kept_alive,
        remedy=fault.remedy if fault else "",
        error=(APOLOGY_OPENING,) if part.move == "apology" else (),
        local_tools_before=None if attempt.number is None else attempt.index - attempt.number,
        life=attempt.life,
        **part._asdict(),
    )


def with_content(attempt: Attempt) -> TracedCall:
    call, facts = attempt.call, traced(attempt)
    true, got = read_reply(call, attempt.served), ""
    if facts.spoilt and attempt.damaged and (delivered := attempt.delivered):
        damaged = read_reply(call, delivered)
        got = damaged.text if damaged else delivered.body.decode(errors="replace")
        if true and damaged:
            facts = _with_changes(facts, true, damaged)
    return facts._replace(
        turns=attempt.identity.turns,
        reply=tuple(reply_fields(call, attempt.served)),
        retyped=bool(retyped_values(attempt)),
        asks=tuple(each.name for each in true.tool_calls) if true else (),
        got=got if not true or got != true.text else "",
        error=_error_phrases(attempt, facts) if facts.spoilt else facts.error,
    )


def _with_changes(facts: TracedCall, true: ModelReply, got: ModelReply) -> TracedCall:
    pairs = list(zip(true.tool_calls, got.tool_calls, strict=False))
    same_count = len(true.tool_calls) == len(got.tool_calls)
    arguments = [(loads(a.arguments), loads(b.arguments)) for a, b in pairs if same_count]
    differs: dict[Aspect, bool] = {
        "text": true.text != got.text,
        "stop": true.stop != got.stop,
        "count": not same_count,
        "id": same_count and any(a.id != b.id for a, b in pairs),
        "name": same_count and any(a.name != b.name for a, b in pairs),
        "arguments": any(a != b for a, b in arguments),
    }
    objects = (pair for pair in arguments if all(isinstance(each, dict) for each in pair))
    return facts._replace(
        changed=tuple(filter(differs.__getitem__, differs)),
        changed_arguments=tuple(name for a, b in objects for name in a if a[name] != b.get(name)),
    )


def _is_intact(attempt: Attempt) -> bool:
    if attempt.call.dialect is None:
        return _is_padded(attempt)
    true, got = (read_reply(attempt.call, each) for each in (attempt.served, attempt.delivered))
    if not (true and got) or (true.text, true.stop) != (got.text, got.stop):
        return False
    same_calls = {each[1:] for each in true.tool_calls} == {each[1:] for each in got.tool_calls}
    return same_calls and {each.id for each in true.tool_calls} <= {c.id for c in got.tool_calls}


def _is_padded(attempt: Attempt) -> bool:
    """Whether a tool's reply says more than the true one, which it holds whole."""
    true, got = attempt.served, attempt.delivered
    if not (true and got) or len(got.body) < len(true.body) + TOO_LONG_BYTES:
        return False
    return attempt.fault is not None and attempt.fault.category != "semantic"


def _declares_timeout(attempt: Attempt) -> bool:
    """Behind a proxy only a client's headers can tell.

    The providers' SDKs send their timeout, except that those for other languages than Python
    leave out the default, which ends once a reply begins.
    """
    headers = attempt.call.request.headers
    declared = header(headers, "x-stainless-read-timeout") or header(headers, "x-stainless-timeout")
    if header(headers, "x-stainless-lang") in (None, "python"):
        return declared is not None and declared[:1].isdigit()
    return attempt.status is None


def _error_phrases(attempt: Attempt, facts: TracedCall) -> tuple[str, ...]:
    call, delivered = attempt.call, attempt.delivered
    if facts.fault_class == "interruption":
        return ()
    if call.protocol.is_local_tool:
        return ("tool execution failed", "timed out")
    if call.protocol.in_code:
        assert attempt.fault is not None
        injection = attempt.fault.twin().in_code(Site(step_name=call.label.partition(" ")[2]))
        return (injection.message if injection else attempt.fault.summary,)
    if delivered is None:
        return _NO_REPLY
    if facts.broke:
        return (*_NO_REPLY, *_messages(call.error("overloaded").body))
    if delivered.status >= 400:
        reasons = (each.phrase for each in HTTPStatus if each == delivered.status)
        return (str(delivered.status), *reasons, *_messages(delivered.body))
    if said := read_reply(call, delivered):
        return (said.text, "refusal", "refused") if said.stop == "refusal" else _NOT_JSON
    return (*_NOT_JSON, *_messages(delivered.body))


@lru_cache(64)
def _messages(error: bytes) -> tuple[str, ...]:
    return tuple(
        " ".join(text.split()[:_TELLING_WORDS])
        for path, text in leaves(loads(error))
        if (path.startswith(("error", "message")) or path.endswith("text"))
        and len(text) >= _TELLING_CHARACTERS
    )
