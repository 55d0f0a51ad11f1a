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
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.json_data import spell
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
    "models": [{"name": f"models/{MODEL}", "model": MODEL}],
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
        if request.method == "GET" and call.route.path.endswith(("/models", "/api/tags")):
            return json_data.json_response(200, _MODELS)
        if call.route.path.endswith("/embeddings") and not (call.json or {}).get("input"):
            return CHAT.error("bad_request", message="'input' is required, and cannot be empty.")
        if request.method == "POST" and (vectors := embed(call.route.path, call.json or {})):
            return json_data.json_response(200, vectors)
        if call.route.dialect is None:
            missing = f"The offline model has nothing at {request.method} {call.route.path}."
            return CHAT.error("bad_request", message=missing)._replace(status=404)
        small = len(request.body) <= MAX_CACHED_REQUEST_BYTES
        dialect = call.dialect or call.route.dialect
        repeats = small and not (self._rewording or dialect.keeps_turns)
        generate = self._cached if repeats else self._generate
        read = ("content-encoding", *dialect.read_headers)
        headers = tuple(pair for pair in request.headers if pair[0].lower() in read)
        return generate(request.url, headers, request.body)

    def _generate(self, url: str, headers: tuple[tuple[str, str], ...], raw: bytes) -> Response:
        call = self._classifier.classify(Request("POST", url, list(headers), raw))
        dialect, body = call.dialect or call.route.dialect or CHAT, call.json
        if body is None:
            return dialect.error("bad_request", message="The request body is not a JSON object.")
        whole = dialect.recall(body, self._stored.get)
        if whole is None:
            return dialect.unknown_turn(body)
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
        model = call.model or MODEL
        streamed = dialect.streamed(call.request, body)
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
