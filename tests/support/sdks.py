"""One way to ask a model through each real SDK, and one way to say what its caller saw."""

import asyncio
import json
from dataclasses import dataclass, field
from typing import NamedTuple

import anthropic
import httpx
import httpx2
import openai
import requests
from google import genai

from tests.support.doors import tls_context

DIALECTS = ("chat", "responses", "anthropic", "gemini")
MODEL = "m"
SYSTEM = "You move money."
TOOL = "transfer"
SCHEMA = {
    "type": "object",
    "properties": {"to": {"type": "string"}, "amount": {"type": "integer"}},
    "required": ["to", "amount"],
}


class Route(NamedTuple):
    dialect: str
    door: str
    is_async: bool = False

    def __str__(self):
        return f"{self.dialect}-{self.door}-{'async' if self.is_async else 'sync'}"


_WAYS = [(door, each) for door in ("httpx2", "httpx", "proxy") for each in (False, True)]
ROUTES = [
    Route(dialect, door, is_async)
    for dialect in DIALECTS
    for door, is_async in [*_WAYS, ("requests", False), ("aiohttp", True)]
    if (dialect, door) != ("anthropic", "httpx")  # It refuses an httpx client.
]


@dataclass
class Seen:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each is [id, name, the arguments as text]."""
    stop: str | None = None
    """In the provider's own word."""
    refusal: str = ""
    """The words that came with the provider's own sign of a refusal."""
    usage: bool = False
    empty_chunks: int = 0
    error: Exception | None = None
    error_field: object = None
    """An error that the SDK handed over as data."""
    page: str | None = None
    """Text that the SDK handed over in place of a reply."""

    @property
    def asked(self):
        return [(name, json.loads(arguments)) for _, name, arguments in self.calls]


class Sdk:
    """A client that never retries. `turns` alternate between user and assistant."""

    def __init__(self, route, url):
        self.route = route
        self._loop = asyncio.new_event_loop() if route.is_async else None
        self._http = _http_client(route)
        self.client = _client(route, url, self._http)

    def ask(self, *, stream=False, tools=False, turns=("Pay Bob 100.",), timeout=30):
        request, read_whole, read_chunk = _DIALECTS[self.route.dialect]
        seen = Seen()

        def take(reply):
            if isinstance(reply, str):
                seen.page = reply
            else:
                (read_chunk if stream else read_whole)(reply, seen)

        async def drain(pending):
            reply = await pending
            if stream:
                async for chunk in reply:
                    take(chunk)
            else:
                take(reply)

        try:
            reply = request(self, stream, tools, turns, timeout)
            if self._loop:
                self._loop.run_until_complete(drain(reply))
            else:
                for chunk in reply if stream else [reply]:
                    take(chunk)
        except Exception as error:
            seen.error = error
        return seen

    def close(self):
        if self._loop is None:
            return self._http.close()
        closer = self._http.aclose if self._http else self.client.aio.aclose
        self._loop.run_until_complete(closer())
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        return self._loop.close()


class _ThroughRequests(httpx2.BaseTransport):
    """No SDK is built on requests, so this lends it to them."""

    def __init__(self):
        self._session = requests.Session()
        self._session.trust_env = False

    def handle_request(self, request):
        options = {"data": request.read(), "headers": dict(request.headers), "stream": True}
        timeout = request.extensions["timeout"]["read"]
        try:
            got = self._session.request(
                request.method, str(request.url), timeout=timeout, **options
            )
        except requests.Timeout as error:
            raise httpx2.ReadTimeout(str(error)) from error
        except requests.ConnectionError as error:
            raise httpx2.RemoteProtocolError(str(error)) from error
        return httpx2.Response(got.status_code, headers=dict(got.headers), content=self._body(got))

    def _body(self, got):
        try:
            yield from got.iter_content(None)
        except requests.exceptions.ChunkedEncodingError as error:
            raise httpx2.RemoteProtocolError(str(error)) from error
        except requests.ConnectionError as error:  # How requests reports a stall in the body.
            raise httpx2.ReadTimeout(str(error)) from error
        finally:
            got.close()

    def close(self):
        self._session.close()


def _http_client(route):
    if route.door == "requests":
        return httpx2.Client(transport=_ThroughRequests())
    if route.door == "aiohttp":
        sdk = anthropic if route.dialect == "anthropic" else openai
        return None if route.dialect == "gemini" else sdk.DefaultAioHttpClient(trust_env=False)
    library = httpx if route.door == "httpx" else httpx2
    kind = library.AsyncClient if route.is_async else library.Client
    return kind(verify=tls_context(), trust_env=False)


def _client(route, url, http):
    if route.dialect == "gemini":
        options = {
            "base_url": url,
            "retry_options": {"attempts": 1},
            "client_args": {"verify": tls_context()},
            "async_client_args": {"verify": tls_context(), "ssl": tls_context()},
            "httpx_async_client" if route.is_async else "httpx_client": http,
        }
        return genai.Client(api_key="mock", http_options=options)
    options = {"api_key": "mock", "max_retries": 0, "http_client": http}
    if route.dialect == "anthropic":
        kind = anthropic.AsyncAnthropic if route.is_async else anthropic.Anthropic
        return kind(base_url=url, **options)
    kind = openai.AsyncOpenAI if route.is_async else openai.OpenAI
    return kind(base_url=f"{url}/v1", **options)


def messages(turns):
    return [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(turns)]


def _ask_chat(sdk, stream, tools, turns, timeout):
    extra = {"stream_options": {"include_usage": True}} if stream else {}
    if tools:
        extra["tools"] = [{"type": "function", "function": {"name": TOOL, "parameters": SCHEMA}}]
    said = [{"role": "system", "content": SYSTEM}, *messages(turns)]
    create = sdk.client.chat.completions.create
    return create(model=MODEL, messages=said, stream=stream, timeout=timeout, **extra)


def _read_chat(reply, seen):
    seen.usage |= reply.usage is not None
    seen.error_field = getattr(reply, "error", None)
    seen.empty_chunks += reply.choices == [] and reply.usage is None
    for choice in reply.choices or ():
        said = getattr(choice, "delta", None) or choice.message
        seen.text += said.content or ""
        seen.refusal += said.refusal or ""
        seen.stop = choice.finish_reason or seen.stop
        for call in said.tool_calls or ():
            if call.id:
                seen.calls.append([call.id, call.function.name, ""])
            index = getattr(call, "index", None)
            seen.calls[-1 if index is None else index][2] += call.function.arguments or ""


def _ask_responses(sdk, stream, tools, turns, timeout):
    extra = {"tools": [{"type": "function", "name": TOOL, "parameters": SCHEMA}]} if tools else {}
    extra |= {"instructions": SYSTEM, "input": messages(turns)}
    return sdk.client.responses.create(model=MODEL, stream=stream, timeout=timeout, **extra)


def _read_responses(reply, seen):
    seen.usage, seen.error_field = reply.usage is not None, reply.error
    seen.stop = reply.incomplete_details.reason if reply.incomplete_details else reply.status
    for item in reply.output or ():
        if item.type == "function_call":
            seen.calls.append([item.call_id, item.name, item.arguments])
        elif item.type == "message":
            seen.text += "".join(getattr(part, "text", "") for part in item.content)
            seen.refusal += "".join(getattr(part, "refusal", "") for part in item.content)


def _read_responses_event(event, seen):
    if event.type == "response.output_text.delta":
        seen.text += event.delta
    elif event.type == "response.refusal.delta":
        seen.refusal += event.delta
    elif event.type == "response.output_item.added" and event.item.type == "function_call":
        seen.calls.append([event.item.call_id, event.item.name, ""])
    elif event.type == "response.function_call_arguments.delta":
        seen.calls[-1][2] += event.delta
    elif event.type in ("response.completed", "response.incomplete"):
        whole = Seen()
        _read_responses(event.response, whole)
        assert (whole.text, whole.calls) == (seen.text, seen.calls), "The copies disagree."
        seen.stop, seen.usage = whole.stop, whole.usage


def ask_anthropic(sdk, stream, tools, turns, timeout):
    extra = {"tools": [{"name": TOOL, "input_schema": SCHEMA}]} if tools else {}
    extra |= {"system": SYSTEM, "messages": messages(turns), "max_tokens": 100}
    return sdk.client.messages.create(model=MODEL, stream=stream, timeout=timeout, **extra)


def read_anthropic(reply, seen):
    seen.usage, seen.stop = reply.usage is not None, reply.stop_reason
    seen.refusal = reply.stop_details.explanation if reply.stop_details else ""
    seen.error_field = getattr(reply, "error", None)
    for block in reply.content or ():
        if block.type == "tool_use":
            seen.calls.append([block.id, block.name, json.dumps(block.input)])
        else:
            seen.text += block.text


def read_anthropic_event(event, seen):
    if event.type == "content_block_start" and event.content_block.type == "tool_use":
        seen.calls.append([event.content_block.id, event.content_block.name, ""])
    elif event.type == "content_block_delta" and event.delta.type == "text_delta":
        seen.text += event.delta.text
    elif event.type == "content_block_delta":
        seen.calls[-1][2] += event.delta.partial_json
    elif event.type == "message_delta":
        seen.usage, seen.stop = event.usage is not None, event.delta.stop_reason
        seen.refusal = event.delta.stop_details.explanation if event.delta.stop_details else ""


def _ask_gemini(sdk, stream, tools, turns, timeout):
    config = {
        "system_instruction": SYSTEM,
        "automatic_function_calling": {"disable": True},
        "http_options": {"timeout": int(timeout * 1000)},
    }
    if tools:
        declaration = {"name": TOOL, "parameters_json_schema": SCHEMA}
        config["tools"] = [{"function_declarations": [declaration]}]
    contents = [
        {"role": ("user", "model")[i % 2], "parts": [{"text": t}]} for i, t in enumerate(turns)
    ]
    models = sdk.client.aio.models if sdk.route.is_async else sdk.client.models
    create = models.generate_content_stream if stream else models.generate_content
    return create(model=MODEL, contents=contents, config=config)


def _read_gemini(reply, seen):
    seen.usage |= reply.usage_metadata is not None
    seen.empty_chunks += not reply.candidates
    seen.refusal = reply.prompt_feedback.block_reason_message if reply.prompt_feedback else ""
    for candidate in reply.candidates or ():
        seen.stop = candidate.finish_reason.name if candidate.finish_reason else seen.stop
        for part in (candidate.content and candidate.content.parts) or ():
            seen.text += part.text or ""
            if call := part.function_call:
                seen.calls.append([call.id, call.name, json.dumps(call.args)])


_DIALECTS = {
    "chat": (_ask_chat, _read_chat, _read_chat),
    "responses": (_ask_responses, _read_responses, _read_responses_event),
    "anthropic": (ask_anthropic, read_anthropic, read_anthropic_event),
    "gemini": (_ask_gemini, _read_gemini, _read_gemini),
}
