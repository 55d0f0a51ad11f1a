"""The offline model behind each provider's API, as a function from request to response."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from agentic_chaos.mock.model import next_reply
from agentic_chaos.mock.script import ScriptStep
from agentic_chaos.protocols import json_data
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request, Response, header
from agentic_chaos.protocols.json_data import Json, as_object, as_text, objects
from agentic_chaos.protocols.providers.anthropic import ANTHROPIC
from agentic_chaos.protocols.providers.chat import CHAT
from agentic_chaos.protocols.providers.conversation import ToolCall, estimated_usage
from agentic_chaos.protocols.providers.dialect import Dialect
from agentic_chaos.protocols.providers.gemini import GEMINI
from agentic_chaos.protocols.providers.responses import RESPONSES

MODEL = "mock"
REMEMBERED_IDS = 4096
# Load tests repeat one request, and the model should not be what they measure.
CACHED_REPLIES = 64
MAX_CACHED_REQUEST_BYTES = 1 << 20

# Each provider's SDK finds its own fields here.
_MODELS = {
    "object": "list",
    "data": [{"id": MODEL, "object": "model", "type": "model", "created": 0, "owned_by": MODEL}],
    "has_more": False,
    "models": [{"name": f"models/{MODEL}"}],
}


class Provider:
    def __init__(self, script: Sequence[ScriptStep] = ()) -> None:
        self._script = script
        self._classifier = Classifier()
        self._stored: dict[str, list[Any]] = {}
        self._cached = lru_cache(CACHED_REPLIES)(self._generate)

    def respond(self, request: Request) -> Response:
        call = self._classifier.classify(request)
        if request.method == "GET" and call.route.path.endswith("/models"):
            return json_data.json_response(200, _MODELS)
        if call.route.dialect is None:
            missing = f"The offline model has nothing at {request.method} {call.route.path}."
            return CHAT.error("bad_request", message=missing)._replace(status=404)
        small = len(request.body) <= MAX_CACHED_REQUEST_BYTES
        generate = self._cached if small and call.route.dialect is not RESPONSES else self._generate
        coding = header(request.headers, "content-encoding") or ""
        return generate(request.url, coding, request.body)

    def _generate(self, url: str, coding: str, raw: bytes) -> Response:
        call = self._classifier.classify(Request("POST", url, [("content-encoding", coding)], raw))
        dialect, body = call.route.dialect or CHAT, call.json
        if body is None:
            return dialect.error("bad_request", message="The request body is not a JSON object.")
        if dialect is RESPONSES:
            return self._continue_stored(call, body)
        return self._answer(call, dialect, body)

    def _answer(self, call: Call, dialect: Dialect, body: Json) -> Response:
        turns = dialect.turns(body)
        problem = dialect.history_error(body) if turns else f"'{dialect.history_key}' is required."
        if problem:
            return dialect.error("bad_request", message=problem)
        reply = next_reply(turns, dialect.tools(body), dialect.demands(body), self._script)
        calls = tuple(
            each._replace(id=_call_id(dialect, each, [turns, place]))
            for place, each in enumerate(reply.tool_calls)
        )
        said = len(reply.text) + sum(len(each.name + each.arguments) for each in calls)
        usage = estimated_usage(len(call.body), said)
        reply = reply._replace(tool_calls=calls, usage=usage)
        model = call.route.model or as_text(body.get("model")) or MODEL
        streamed = dialect.streamed(call.request.url, body)
        return dialect.write(reply, body, model=model, streamed=streamed)

    def _continue_stored(self, call: Call, body: Json) -> Response:
        """Responses keeps histories on the server, under a response, conversation or item id."""
        previous = as_text(body.get("previous_response_id"))
        if previous and previous not in self._stored:
            return _not_found(previous)
        given = body.get("conversation")
        conversation = as_text(as_object(given).get("id") or given)
        history = list(self._stored.get(previous or conversation, ()))
        for item in objects(RESPONSES.history(body)):
            refers = item.get("type") == "item_reference"
            history += (refers and self._stored.get(as_text(item.get("id")))) or [item]
        # With the whole history at hand, a result without a call is an error again.
        if problem := RESPONSES.history_error({"input": history}):
            return RESPONSES.error("bad_request", message=problem)
        response = self._answer(call, RESPONSES, body | {"input": history})
        message = RESPONSES.message(response)
        if message and body.get("store") is not False:
            for name in filter(None, (message["id"], conversation)):
                self._store(name, history + message["output"])
            for item in message["output"]:
                self._store(item["id"], [item])
        return response

    def _store(self, name: str, items: list[Any]) -> None:
        self._stored.pop(name, None)
        self._stored[name] = items
        if len(self._stored) > REMEMBERED_IDS:
            del self._stored[next(iter(self._stored))]


def _call_id(dialect: Dialect, call: ToolCall, seed: object) -> str:
    if dialect is GEMINI:
        return call.name
    return f"{'toolu' if dialect is ANTHROPIC else 'call'}_{json_data.digest(seed, 24)}"


def _not_found(response_id: str) -> Response:
    message = f"Previous response with id '{response_id}' not found."
    body = json_data.loads(RESPONSES.error("bad_request", message=message).body)
    body["error"] |= {"param": "previous_response_id", "code": "previous_response_not_found"}
    return json_data.json_response(400, body)
