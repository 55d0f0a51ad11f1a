"""Keeps a provider's stored conversation in step with the replies that faults have edited.

A provider stores the reply that it gave. A request that names an edited reply by id would be held
to one that the agent never saw, so it is sent with that turn spelled out as the agent got it.
"""

from collections import deque

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.encoding import decode
from agentic_chaos.protocols.http import Request, with_body
from agentic_chaos.protocols.json_data import dumps, load_object

REMEMBERED_REPLIES = 256


class EditedReplies:
    def __init__(self) -> None:
        self._attempts: deque[Attempt] = deque(maxlen=REMEMBERED_REPLIES)

    def note(self, attempt: Attempt) -> None:
        """A fault has fired at it."""
        if attempt.call.dialect and attempt.call.dialect.keeps_turns:
            self._attempts.append(attempt)

    def amend(self, call: Call, request: Request | None) -> Request | None:
        """What to send for `call`. As in a `Send` step, None stands for its own request."""
        dialect = call.dialect
        if not (self._attempts and dialect and dialect.previous_id(call.json or {})):
            return request
        sent = request or call.request
        body = given = load_object(decode(sent.body, sent.headers) or b"") or {}
        for attempt in reversed(list(self._attempts)):
            reply = attempt.replacement if attempt.damaged else None
            if reply and (message := dialect.message(reply)):
                body = dialect.spell_out(body, attempt.call.json or {}, message)
        return request if body is given else with_body(sent, dumps(body))
