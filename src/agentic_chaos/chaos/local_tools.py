"""Which runs of the user's own functions are calls that a model asked for, and their faults."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.protocols.fields import leaves
from agentic_chaos.protocols.fresh import without_clocks_and_ids
from agentic_chaos.protocols.http import FAULTS_HEADER, LOCAL_TOOL_URL, Request
from agentic_chaos.protocols.json_data import Json, as_list, as_object, digest, dumps, load_object
from agentic_chaos.protocols.providers.wording import is_free_text

AT_ANY_LOCAL_TOOL = ("tool_failure", "cancel", "kill")
_AT_A_WRITE = ("timeout_after_commit", "kill_after_commit")
_RECENT_CALLS = 50


class KnownTools(NamedTuple):
    """What runs with no fault have shown of an agent's local tools."""

    local: frozenset[str] = frozenset()
    """The names of those that ran with no call inside."""
    calling: frozenset[str] = frozenset()
    """The fingerprints of the runs that made calls, which faults reach already."""
    writing: frozenset[str] = frozenset()
    """The fingerprints of the runs that changed state."""

    def faults_for(self, name: str, fingerprint: str) -> list[str]:
        if name not in self.local or fingerprint in self.calling:
            return []
        return [*AT_ANY_LOCAL_TOOL, *(_AT_A_WRITE if fingerprint in self.writing else ())]


def as_asked(
    request: Request, attempts: Sequence[Attempt], known: KnownTools | None
) -> Request | None:
    """The request that stands for a run of a function, or None if no model has asked for it.

    With nothing `known`, as in a real run, no fault follows the function, which may have written.
    """
    sent = load_object(request.body) or {}
    names = as_list(sent.get("names"))
    if any(_is_open_wrapper(each, request.lane) for each in attempts[-_RECENT_CALLS:]):
        return None  # It is wrapped, and a call already.
    for attempt in latest_replies(attempts):
        assert attempt.call.dialect is not None
        reply = read_reply(attempt.call, attempt.delivered)
        offered = {
            t.name: t.parameters for t in attempt.call.dialect.tools(attempt.call.json or {})
        }
        # A stream that is still arriving may have asked for any.
        asked = (
            [call.name for call in reply.tool_calls] if reply else [] if attempt.ended else offered
        )
        if name := next((each for each in asked if each in names), None):
            fields = as_object(offered.get(name, {}).get("properties"))
            arguments = _declared(as_object(sent.get("arguments")), fields)
            faults = (
                known.faults_for(name, fingerprint_of(name, arguments))
                if known
                else AT_ANY_LOCAL_TOOL
            )
            return request._replace(
                url=LOCAL_TOOL_URL + quote(name, safe=""),
                headers=[(FAULTS_HEADER, " ".join(faults))],
                body=dumps(arguments),
            )
    return None


def latest_replies(attempts: Sequence[Attempt]) -> Iterator[Attempt]:
    """The last model call of each conversation, newest first."""
    seen = set()
    for attempt in reversed(attempts):
        if attempt.call.dialect and attempt.index >= 0 and (attempt.status or 200) == 200:
            conversation = attempt.identity.turns[:1]
            if conversation not in seen:
                seen.add(conversation)
                yield attempt


def fingerprint_of(name: str, arguments: Any) -> str:
    """Equal for two runs of a tool that do one thing, whatever their wording."""
    data = (field for field in leaves(arguments) if not is_free_text(*field))
    return digest([name, [(path, without_clocks_and_ids(text)) for path, text in data]], 16)


def _is_open_wrapper(attempt: Attempt, lane: int) -> bool:
    protocol = attempt.call.protocol
    is_open = attempt.ended is None and attempt.call.request.lane == lane
    return is_open and protocol.in_code and not protocol.is_local_tool


def _declared(arguments: Json, fields: Json) -> Json:
    """A framework passes its own state too, and may pass the model's arguments as one object."""
    holders = (arguments, *(value for value in arguments.values() if isinstance(value, dict)))
    holder = max(holders, key=lambda each: len(each.keys() & fields.keys()))
    return {name: holder[name] for name in fields if holder.get(name) is not None}
