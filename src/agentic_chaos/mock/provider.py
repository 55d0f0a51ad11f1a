"""The offline model behind each provider's API, as a function from request to response."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from agentic_chaos.mock.embeddings import embed
from agentic_chaos.mock.model import next_reply
from agentic_chaos.mock.rewording import Rewording
from agentic_chaos.mock.script import ScriptStep
from agentic_chaos.protocols import json_data
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request, Response, header
from agentic_chaos.protocols.json_data import as_text, spell
from agentic_chaos.protocols.providers.chat import CHAT
from agentic_chaos.protocols.providers.conversation import estimated_usage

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
    def __init__(
        self, script: Sequence[ScriptStep] = (), rewording: Rewording | None = None
    ) -> None:
        self._rewording = rewording
        self._script = script
        self._classifier = Classifier()
        self._stored: dict[str, list[Any]] = {}
        self._cached = lru_cache(CACHED_REPLIES)(self._generate)

    def respond(self, request: Request) -> Response:
        call = self._classifier.classify(request)
        if request.method == "GET" and call.route.path.endswith("/models"):
            return json_data.json_response(200, _MODELS)
        if call.route.path.endswith("/embeddings") and not (call.json or {}).get("input"):
            return CHAT.error("bad_request", message="'input' is required, and cannot be empty.")
        if request.method == "POST" and (vectors := embed(call.route.path, call.json or {})):
            return json_data.json_response(200, vectors)
        if call.route.dialect is None:
            missing = f"The offline model has nothing at {request.method} {call.route.path}."
            return CHAT.error("bad_request", message=missing)._replace(status=404)
        small = len(request.body) <= MAX_CACHED_REQUEST_BYTES
        repeats = small and not (self._rewording or call.route.dialect.keeps_turns)
        generate = self._cached if repeats else self._generate
        coding = header(request.headers, "content-encoding") or ""
        return generate(request.url, coding, request.body)

    def _generate(self, url: str, coding: str, raw: bytes) -> Response:
        call = self._classifier.classify(Request("POST", url, [("content-encoding", coding)], raw))
        dialect, body = call.route.dialect or CHAT, call.json
        if body is None:
            return dialect.error("bad_request", message="The request body is not a JSON object.")
        whole = dialect.recall(body, self._stored.get)
        if whole is None:
            return _not_found(as_text(body.get("previous_response_id")))
        turns = dialect.turns(whole)
        if not turns:
            return dialect.error("bad_request", message=f"'{dialect.history_key}' is required.")
        if problem := dialect.history_error(whole):
            return dialect.error("bad_request", message=problem)
        reply = next_reply(turns, dialect.tools(body), dialect.demands(body), self._script)
        seed: object = turns
        if self._rewording:
            asked = "\n".join(
                [spell(dialect.settings(body)), *(t.text for t in turns if t.role == "user")]
            )
            reply = self._rewording.vary(reply, turns, dialect.demands(body), asked)
            seed = self._rewording.random.random()
        calls = tuple(
            each._replace(id=dialect.call_id(each.name, [seed, place]))
            for place, each in enumerate(reply.tool_calls)
        )
        said = len(reply.text) + sum(len(each.name + each.arguments) for each in calls)
        reply = reply._replace(tool_calls=calls, usage=estimated_usage(len(call.body), said))
        model = call.route.model or as_text(body.get("model")) or MODEL
        streamed = dialect.streamed(call.request.url, body)
        response = dialect.write(reply, body | whole, model=model, streamed=streamed)
        if dialect.keeps_turns:
            self._store(dialect.to_store(body, whole, dialect.message(response) or {}))
        return response

    def _store(self, kept: dict[str, list[Any]]) -> None:
        for name, items in kept.items():
            self._stored.pop(name, None)
            self._stored[name] = items
        while len(self._stored) > REMEMBERED_IDS:
            del self._stored[next(iter(self._stored))]


def _not_found(response_id: str) -> Response:
    message = f"Previous response with id '{response_id}' not found."
    body = json_data.loads(CHAT.error("bad_request", message=message).body)
    body["error"] |= {"param": "previous_response_id", "code": "previous_response_not_found"}
    return json_data.json_response(400, body)
