"""The SDKs that come with one HTTP library each, asked as `sdks.Sdk` asks the rest."""

import json
from contextlib import closing

import anthropic
import boto3
import httpx
import ollama
from botocore.config import Config
from google import genai
from mistralai.client import Mistral

from tests.support import sdks
from tests.support.doors import tls_context
from tests.support.sdks import MODEL, SCHEMA, SYSTEM, TOOL, Route, Seen

REGION, ACCESS_KEY, SECRET_KEY = "us-east-1", "AKIAIOSFODNN7EXAMPLE", "mock"
_FUNCTION = {"name": TOOL, "parameters": SCHEMA}


def bedrock(url, timeout=30, attempts=1):
    config = Config(read_timeout=timeout, retries={"total_max_attempts": attempts}, proxies={})
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    return boto3.client("bedrock-runtime", REGION, endpoint_url=url, config=config, **keys)


def anthropic_on_bedrock(url):
    return anthropic.AnthropicBedrock(
        aws_region=REGION,
        aws_access_key=ACCESS_KEY,
        aws_secret_key=SECRET_KEY,
        base_url=url,
        max_retries=0,
        http_client=anthropic.DefaultHttpxClient(verify=tls_context(), trust_env=False),
    )


class OtherSdk:
    def __init__(self, route, url):
        self._kind, self._url, self._clients = _KINDS[route.dialect], url, {}

    def ask(self, *, stream=False, tools=False, turns=("Pay Bob 100.",), timeout=30):
        if timeout not in self._clients:  # Some take a timeout only when they are made.
            self._clients[timeout] = self._kind(self._url, timeout)
        sdk, seen = self._clients[timeout], Seen()
        try:
            reply = sdk.ask(stream, tools, turns)
            for chunk in reply if stream else [reply]:
                if isinstance(chunk, str):
                    seen.page = chunk
                else:
                    (sdk.read_chunk if stream else sdk.read)(chunk, seen)
        except Exception as error:
            seen.error = error
        return seen

    def close(self):
        for sdk in self._clients.values():
            sdk.close()


class _Converse:
    def __init__(self, url, timeout):
        self.client = bedrock(url, timeout)
        self.close = self.client.close

    def ask(self, stream, tools, turns):
        said = [each | {"content": [{"text": each["content"]}]} for each in sdks.messages(turns)]
        request = {"modelId": MODEL, "system": [{"text": SYSTEM}], "messages": said}
        if tools:
            spec = {"name": TOOL, "inputSchema": {"json": SCHEMA}}
            request["toolConfig"] = {"tools": [{"toolSpec": spec}]}
        return self._events(request) if stream else self.client.converse(**request)

    def _events(self, request):
        with closing(self.client.converse_stream(**request)["stream"]) as events:
            yield from events

    def read(self, reply, seen):
        seen.usage, seen.stop = "usage" in reply, reply.get("stopReason")
        for block in reply["output"]["message"]["content"] if "output" in reply else ():
            seen.text += block.get("text", "")
            if use := block.get("toolUse"):
                seen.calls.append([use["toolUseId"], use["name"], json.dumps(use["input"])])
        seen.refusal = seen.text if seen.stop == "guardrail_intervened" else ""

    def read_chunk(self, event, seen):
        [(name, fields)] = event.items()
        delta = fields.get("delta", {})
        seen.text += delta.get("text", "")
        seen.stop = fields.get("stopReason", seen.stop)
        seen.usage |= "usage" in fields
        seen.refusal = seen.text if seen.stop == "guardrail_intervened" else ""
        if name == "contentBlockStart":
            use = fields["start"]["toolUse"]
            seen.calls.append([use["toolUseId"], use["name"], ""])
        elif "toolUse" in delta:
            seen.calls[-1][2] += delta["toolUse"]["input"]


class _Invoke:
    read = staticmethod(sdks.read_anthropic)
    read_chunk = staticmethod(sdks.read_anthropic_event)

    def __init__(self, url, timeout):
        self.client, self._timeout = anthropic_on_bedrock(url), timeout
        self.close = self.client.close

    def ask(self, stream, tools, turns):
        return sdks.ask_anthropic(self, stream, tools, turns, self._timeout)


class _Ollama:
    def __init__(self, url, timeout):
        self.client = ollama.Client(url, timeout=timeout, verify=tls_context(), trust_env=False)
        self.close = self.client.close

    def ask(self, stream, tools, turns):
        said = [{"role": "system", "content": SYSTEM}, *sdks.messages(turns)]
        offered = [{"type": "function", "function": _FUNCTION}] * tools
        return self.client.chat(MODEL, said, tools=offered, stream=stream)

    def read(self, reply, seen):
        seen.text += reply.message.content
        seen.usage, seen.stop = reply.eval_count is not None, reply.done_reason
        for call in reply.message.tool_calls or ():
            seen.calls.append([None, call.function.name, json.dumps(call.function.arguments)])

    read_chunk = read


class _Interactions:
    def __init__(self, url, timeout):
        http = httpx.Client(verify=tls_context(), trust_env=False)
        options = {"base_url": url, "retry_options": {"attempts": 1}, "httpx_client": http}
        self.client, self._timeout = genai.Client(api_key="mock", http_options=options), timeout
        self.close = http.close

    def ask(self, stream, tools, turns):
        steps = [
            {
                "type": ("user_input", "model_output")[i % 2],
                "content": [{"type": "text", "text": t}],
            }
            for i, t in enumerate(turns)
        ]
        return self.client.interactions.create(
            model=MODEL,
            input=steps,
            system_instruction=SYSTEM,
            tools=[{"type": "function", **_FUNCTION}] * tools,
            stream=stream,
            timeout=self._timeout,
        )

    def read(self, reply, seen):
        seen.text, seen.usage = reply.output_text or "", reply.usage is not None
        seen.stop = reply.errors[0].code if reply.errors else reply.status
        seen.refusal = reply.errors[0].message if seen.stop == "prohibited_content" else ""
        for step in reply.steps or ():
            if step.type == "function_call":
                seen.calls.append([step.id, step.name, json.dumps(step.arguments)])

    def read_chunk(self, event, seen):
        if isinstance(event, tuple):  # Given plain JSON, the SDK hands over a reply's fields.
            return
        if event.event_type == "step.start" and event.step.type == "function_call":
            seen.calls.append([event.step.id, event.step.name, ""])
        elif event.event_type == "step.delta" and event.delta.type == "text":
            seen.text += event.delta.text
        elif event.event_type == "step.delta" and event.delta.type == "arguments_delta":
            seen.calls[-1][2] += event.delta.arguments
        elif event.event_type == "error":
            seen.error_field = event.error
        elif event.event_type == "interaction.completed":
            seen.usage = event.interaction.usage is not None
            seen.stop = seen.error_field.code if seen.error_field else event.interaction.status
            seen.refusal = seen.error_field.message if seen.stop == "prohibited_content" else ""


class _Mistral:
    def __init__(self, url, timeout):
        http = httpx.Client(verify=tls_context(), trust_env=False)
        self.client = Mistral("mock", server_url=url, client=http, timeout_ms=int(timeout * 1000))
        self.close = http.close

    def ask(self, stream, tools, turns):
        said = [{"role": "system", "content": SYSTEM}, *sdks.messages(turns)]
        create = self.client.chat.stream if stream else self.client.chat.complete
        offered = [{"type": "function", "function": _FUNCTION}] * tools
        return create(model=MODEL, messages=said, tools=offered)

    def read(self, reply, seen):
        seen.usage |= reply.usage is not None
        for choice in reply.choices:
            said = getattr(choice, "delta", None) or choice.message
            seen.text += said.content or ""
            seen.stop = choice.finish_reason or seen.stop
            for call in said.tool_calls or ():
                seen.calls.append([call.id, call.function.name, call.function.arguments])

    def read_chunk(self, event, seen):
        self.read(event.data, seen)


_KINDS = {
    "converse": _Converse,
    "invoke": _Invoke,
    "ollama": _Ollama,
    "interactions": _Interactions,
    "mistral": _Mistral,
}
OTHER_ROUTES = [
    Route("converse", "urllib3"),
    Route("converse", "proxy"),
    Route("invoke", "httpx2"),
    Route("ollama", "httpx"),
    Route("ollama", "proxy"),
    Route("interactions", "httpx"),
    Route("mistral", "httpx"),
]
