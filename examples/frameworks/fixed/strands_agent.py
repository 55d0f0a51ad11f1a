from botocore.config import Config
from botocore.eventstream import ChecksumMismatch
from botocore.exceptions import EventStreamError
from safe_tools import TASK, done_or_exit, get_balance, transfer
from strands import Agent, ModelRetryStrategy, tool
from strands.models import BedrockModel
from urllib3.exceptions import HTTPError


class BrokenReply(Exception):
    pass


class StrictBedrock(BedrockModel):
    async def stream(self, *args, **kwargs):
        events = [event async for event in super().stream(*args, **kwargs)]
        stops = [event["messageStop"]["stopReason"] for event in events if "messageStop" in event]
        deltas = [e["contentBlockDelta"]["delta"] for e in events if "contentBlockDelta" in e]
        text = "".join(delta.get("text", "") for delta in deltas)
        if stops not in (["end_turn"], ["tool_use"]) or not deltas or "<tool_call>" in text:
            raise BrokenReply(f"The reply is empty or cut short ({stops}).")
        for event in events:
            yield event


class RetryBrokenStreams(ModelRetryStrategy):
    def is_retryable(self, exception):
        # boto3 retries statuses itself, but not a stream that breaks.
        return isinstance(exception, (BrokenReply, EventStreamError, ChecksumMismatch, HTTPError))


agent = Agent(
    StrictBedrock(boto_client_config=Config(read_timeout=30)),
    tools=[tool(get_balance), tool(transfer)],
    retry_strategy=RetryBrokenStreams(max_attempts=3),
    callback_handler=None,
)
with done_or_exit():
    result = agent(TASK, limits={"turns": 10})
    if result.stop_reason != "end_turn":
        raise RuntimeError(f"The model never answered ({result.stop_reason}).")
    print(result)
