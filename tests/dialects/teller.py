"""A bank teller on each provider's own SDK: `teller.py API [--stream] [--trusting]`.

With `--trusting` it takes whatever reply the SDK hands over. Without, it is sound.
"""

import json
import os
import sys
import time
import uuid
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx

TASK = "Check the balance of account A1, then transfer 100 from it."
STREAM, TRUSTING = "--stream" in sys.argv, "--trusting" in sys.argv
TIMEOUT = 20
TYPES = {"string": str, "integer": int}
FIELDS = {
    "get_balance": {"account": "string"},
    "transfer": {"account": "string", "amount": "integer", "memo": "string"},
}
SCHEMAS = {
    name: {
        "type": "object",
        "properties": {field: {"type": kind} for field, kind in fields.items()},
        "required": list(fields),
    }
    for name, fields in FIELDS.items()
}
TASK_ID = uuid.uuid4()


class Reply(NamedTuple):
    text: str
    calls: list
    """Each is an id, a name and the arguments."""
    finished: bool
    said: object
    """What the history keeps of it."""


class InTime(httpx.SyncByteStream):
    """A deadline for a whole body. SDKs hide the comments that keep a stalled stream open."""

    def __init__(self, response):
        self._body, response.stream = response.stream, self
        self.close = self._body.close

    def __iter__(self):
        deadline = time.monotonic() + TIMEOUT
        for chunk in self._body:
            if time.monotonic() > deadline:
                raise TimeoutError("The stream goes on and on.")
            yield chunk


class Converse:
    def __init__(self):
        import boto3
        from botocore.config import Config

        config = Config(read_timeout=TIMEOUT, retries={"total_max_attempts": 1})
        self.client = boto3.client("bedrock-runtime", region_name="us-east-1", config=config)
        self.messages = [{"role": "user", "content": [{"text": TASK}]}]

    def ask(self):
        tools = [{"toolSpec": {"name": n, "inputSchema": {"json": s}}} for n, s in SCHEMAS.items()]
        request = {"modelId": "m:0", "messages": self.messages, "toolConfig": {"tools": tools}}
        if STREAM:
            blocks, stop = self.gather(self.client.converse_stream(**request)["stream"])
        else:
            reply = self.client.converse(**request)
            blocks, stop = reply["output"]["message"]["content"], reply["stopReason"]
        uses = [block["toolUse"] for block in blocks if "toolUse" in block]
        calls = [(use["toolUseId"], use["name"], use["input"]) for use in uses]
        text = "".join(block.get("text", "") for block in blocks)
        return Reply(text, calls, stop in ("end_turn", "tool_use"), blocks)

    def gather(self, events):
        text, uses, stop = "", [], None
        for event in events:
            delta = event.get("contentBlockDelta", {}).get("delta", {})
            text += delta.get("text", "")
            stop = event.get("messageStop", {}).get("stopReason", stop)
            if "contentBlockStart" in event:
                uses.append(event["contentBlockStart"]["start"]["toolUse"] | {"input": ""})
            if "toolUse" in delta:
                uses[-1]["input"] += delta["toolUse"]["input"]
        calls = [{"toolUse": use | {"input": json.loads(use["input"])}} for use in uses]
        return [{"text": text}] * bool(text) + calls, stop

    def tell(self, reply, results):
        blocks = [
            {"toolResult": {"toolUseId": call[0], "content": [{"text": result}]}}
            for call, result in zip(reply.calls, results, strict=True)
        ]
        self.messages += [{"role": "assistant", "content": reply.said}]
        self.messages += [{"role": "user", "content": blocks}]


class Invoke:
    def __init__(self):
        from anthropic import AnthropicBedrock

        self.client = AnthropicBedrock(aws_region="us-east-1", timeout=TIMEOUT, max_retries=0)
        self.messages = [{"role": "user", "content": TASK}]

    def ask(self):
        tools = [{"name": name, "input_schema": schema} for name, schema in SCHEMAS.items()]
        request = {"model": "m:0", "max_tokens": 500, "messages": self.messages, "tools": tools}
        if STREAM:
            with self.client.messages.stream(**request) as stream:
                for event in stream:
                    if event.type == "content_block_start":
                        arguments = ""
                    elif event.type == "input_json":
                        arguments += event.partial_json
                    elif event.type == "content_block_stop" and not TRUSTING:
                        json.loads(arguments or "{}")  # The SDK would repair it.
                reply = stream.current_message_snapshot
        else:
            reply = self.client.messages.create(**request)
        calls = [(b.id, b.name, b.input) for b in reply.content if b.type == "tool_use"]
        text = "".join(block.text for block in reply.content if block.type == "text")
        return Reply(text, calls, reply.stop_reason in ("end_turn", "tool_use"), reply.content)

    def tell(self, reply, results):
        blocks = [
            {"type": "tool_result", "tool_use_id": call[0], "content": result}
            for call, result in zip(reply.calls, results, strict=True)
        ]
        self.messages += [{"role": "assistant", "content": reply.said}]
        self.messages += [{"role": "user", "content": blocks}]


class Ollama:
    def __init__(self):
        import ollama

        self.client = ollama.Client(timeout=TIMEOUT)
        self.messages = [{"role": "user", "content": TASK}]

    def ask(self):
        functions = [{"name": name, "parameters": schema} for name, schema in SCHEMAS.items()]
        tools = [{"type": "function", "function": function} for function in functions]
        reply = self.client.chat("m", self.messages, tools=tools, stream=STREAM)
        parts = list(reply) if STREAM else [reply]
        text = "".join(part.message.content for part in parts)
        asked = [call for part in parts for call in part.message.tool_calls or ()]
        calls = [("", call.function.name, call.function.arguments) for call in asked]
        said = {"role": "assistant", "content": text, "tool_calls": asked}
        return Reply(text, calls, parts[-1].done_reason == "stop", said)

    def tell(self, reply, results):
        self.messages.append(reply.said)
        for call, result in zip(reply.calls, results, strict=True):
            self.messages.append({"role": "tool", "tool_name": call[1], "content": result})


class Interactions:
    def __init__(self):
        from google import genai

        options = {"timeout": TIMEOUT * 1000, "retry_options": {"attempts": 1}}
        http = httpx.Client(event_hooks={"response": [InTime]})
        self.client = genai.Client(http_options=options | {"httpx_client": http})
        self.turn = {"input": TASK}

    def ask(self):
        tools = [{"type": "function", "name": n, "parameters": s} for n, s in SCHEMAS.items()]
        reply = self.client.interactions.create(model="m", tools=tools, stream=STREAM, **self.turn)
        if STREAM:
            text, calls, reply = self.gather(reply)
        else:
            steps = [step for step in reply.steps or () if step.type == "function_call"]
            text, calls = reply.output_text or "", [(s.id, s.name, s.arguments) for s in steps]
        return Reply(text, calls, reply.status in ("completed", "requires_action"), reply.id)

    def gather(self, events):
        text, calls, reply = "", [], None
        for event in events:
            reply = getattr(event, "interaction", reply)
            if event.event_type == "step.start" and event.step.type == "function_call":
                calls.append([event.step.id, event.step.name, ""])
            elif event.event_type == "step.delta" and event.delta.type == "arguments_delta":
                calls[-1][2] += event.delta.arguments
            elif event.event_type == "step.delta" and event.delta.type == "text":
                text += event.delta.text
        return text, [(*call[:2], json.loads(call[2])) for call in calls], reply

    def tell(self, reply, results):
        steps = [
            {"type": "function_result", "call_id": call[0], "name": call[1], "result": result}
            for call, result in zip(reply.calls, results, strict=True)
        ]
        self.turn = {"input": steps, "previous_interaction_id": reply.said}


def retried(action):
    for attempt in range(4):
        try:
            return action()
        except Exception as error:
            print(f"Attempt {attempt + 1} failed: {error!r}", file=sys.stderr)
            if is_for_good(error):
                break
            time.sleep(3)
    raise SystemExit("The task failed.")


def is_for_good(error):
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    else:
        status = getattr(response or error, "status_code", None)
    asks_to_wait = getattr(response, "headers", {}).get("retry-after", "0")
    too_long = not asks_to_wait.isdigit() or int(asks_to_wait) > 3
    spent = any(words in str(error) for words in ("per day", "usage limit", "quota"))
    return status in (400, 401, 403, 404) or spent or (too_long and not wait_until(asks_to_wait))


def wait_until(date):
    if not date.isdigit():
        time.sleep(max(0, parsedate_to_datetime(date).timestamp() - time.time()))
    return not date.isdigit()


def checked(reply):
    if TRUSTING:
        return reply
    if not (reply.finished and (reply.calls or reply.text)) or "<tool_call>" in reply.text:
        raise ValueError("The reply is not whole.")
    for _, name, arguments in reply.calls:
        if any(type(arguments[field]) is not TYPES[kind] for field, kind in FIELDS[name].items()):
            raise ValueError("An argument has the wrong type.")
    return reply


def use_tool(name, arguments):
    bank = os.environ["BANK_URL"]
    if name == "get_balance":
        response = httpx.get(f"{bank}/balance", params=arguments)
    else:
        key = {"Idempotency-Key": f"{TASK_ID}-{arguments['account']}-{arguments['amount']}"}
        response = httpx.post(f"{bank}/transfer", json=arguments, headers=key)
    if "error" in response.raise_for_status().json() or len(response.content) > 10_000:
        raise ValueError("The bank's reply makes no sense.")
    return response.text


def main(model):
    for _ in range(8):
        reply = retried(lambda: checked(model.ask()))
        if not reply.calls:
            return reply.text
        model.tell(reply, [retried(lambda c=call: use_tool(*c[1:])) for call in reply.calls])
    raise SystemExit("The model never answered.")


print(main(globals()[sys.argv[1].title()]()))
