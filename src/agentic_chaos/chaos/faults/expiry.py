"""A token or session that the server stops honouring, until the agent gets another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentic_chaos.chaos.effects import Effect, Refuse
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.builders import error_reply
from agentic_chaos.protocols.http import Response, with_header
from agentic_chaos.protocols.json_data import json_response

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call


class ExpiryFault(BaseFault):
    category = "transient"

    def __init__(self, probability: float = 1.0, seed: int | None = None) -> None:
        super().__init__(probability, seed)
        self._expired: set[str] = set()

    def applies(self, call: Call) -> bool:
        return bool(self.lease(call))

    def lingers(self, call: Call) -> bool:
        return self.lease(call) in self._expired

    def on_wire(self, call: Call) -> Effect | None:
        self._expired.add(self.lease(call))
        return Refuse(self.rejection(call))

    def lease(self, call: Call) -> str:
        raise NotImplementedError

    def rejection(self, call: Call) -> Response:
        raise NotImplementedError


class TokenExpiredFault(ExpiryFault):
    name = "token_expired"
    summary = "401 for an OAuth token that the agent fetched, until it gets a new one."
    remedy = "On a 401, fetch a new token, and send the request once more with that."

    def lease(self, call: Call) -> str:
        # A client may send its old token along when it asks for the new one.
        return "" if call.setting.token and call.grant else call.setting.token

    def rejection(self, call: Call) -> Response:
        error = error_reply(call, "auth", message="The access token expired")
        # RFC 6750, section 3
        challenge = 'Bearer error="invalid_token", error_description="The access token expired"'
        return error._replace(headers=with_header(error.headers, "www-authenticate", challenge))


class SessionExpiredFault(ExpiryFault):
    name = "session_expired"
    summary = "404 for an MCP session, until the agent initialises a new one."
    remedy = "When an MCP server no longer knows the session, connect again and repeat the call."

    def lease(self, call: Call) -> str:
        return call.setting.session

    def rejection(self, call: Call) -> Response:
        error = {"code": -32600, "message": "Session not found"}
        return json_response(404, {"jsonrpc": "2.0", "id": None, "error": error})
