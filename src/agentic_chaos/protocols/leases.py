"""Values that a server issues and may later stop honouring: OAuth tokens and MCP session ids."""

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Response, header
from agentic_chaos.protocols.json_data import as_object, as_text

_SESSION = "mcp-session-id"


def token_of(call: Call) -> str:
    scheme, _, token = (header(call.request.headers, "authorization") or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def session_of(call: Call) -> str:
    return header(call.request.headers, _SESSION) or ""


def asks_for_lease(call: Call) -> bool:
    if call.route.dialect or call.request.method != "POST":
        return False
    return bool(call.grant) or (call.protocol.housekeeping and not session_of(call))


def lease_in(call: Call, response: Response) -> str:
    """The token or session id with which a call that `asks_for_lease` was answered, if any."""
    if call.grant:
        return as_text(as_object(call.protocol.result(response)).get("access_token"))
    return header(response.headers, _SESSION) or ""
