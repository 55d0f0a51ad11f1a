import json

import anthropic
import common

from apis import ToolCall, Turn, client_options, settle


class Model:
    def __init__(self, options):
        self.options = options
        kind = anthropic.AsyncAnthropic if options.is_async else anthropic.Anthropic
        self.messages = kind(**client_options(options.bug)).messages

    async def ask(self, history, retry):
        body = {"model": "m", "max_tokens": 1000, "tools": common.ANTHROPIC_TOOLS}
        body["messages"] = [
            message(turn) for turn in history if turn.role != "tool" or turn.results
        ]
        events = []
        if not self.options.stream:
            reply = await settle(self.messages.create(**body))
        elif self.options.is_async:
            async with self.messages.stream(**body) as stream:
                events = [event async for event in stream]
                reply = await stream.get_final_message()
        else:
            with self.messages.stream(**body) as stream:
                events = list(stream)
                reply = stream.get_final_message()
        if self.options.bug in ("trusts_partial_arguments", "trusts_the_sdks_parser"):
            events = []
        text = "".join(block.text for block in reply.content if block.type == "text")
        calls = [
            ToolCall(block.id, block.name, raw_input(events, index) or json.dumps(block.input))
            for index, block in enumerate(reply.content)
            if block.type == "tool_use"
        ]
        stop = "stop" if reply.stop_reason in ("end_turn", "tool_use") else reply.stop_reason
        return Turn("assistant", text, calls, stop, reply.usage.output_tokens)


def raw_input(events, index):
    """The SDK's own `input` is parsed leniently, and makes `{"amount": 1` look whole."""
    deltas = (e.delta for e in events if e.type == "content_block_delta" and e.index == index)
    return "".join(delta.partial_json for delta in deltas)


def message(turn):
    blocks = [{"type": "text", "text": turn.text}] if turn.text else []
    for id, name, arguments in turn.calls:
        blocks.append({"type": "tool_use", "id": id, "name": name, "input": json.loads(arguments)})
    for call, result in turn.results:
        blocks.append(
            {"type": "tool_result", "tool_use_id": call.id, "content": json.dumps(result)}
        )
    return {"role": "assistant" if turn.role == "assistant" else "user", "content": blocks}
