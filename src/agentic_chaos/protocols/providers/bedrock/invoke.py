"""InvokeModel with an Anthropic body: Anthropic's messages, in Bedrock's errors and frames."""

import re
from collections.abc import Iterator

from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.json_data import Json, without
from agentic_chaos.protocols.providers.anthropic import Anthropic
from agentic_chaos.protocols.providers.bedrock.common import Bedrock
from agentic_chaos.protocols.providers.bedrock.event_stream import ChunkStream
from agentic_chaos.protocols.providers.reply_format import payload_of
from agentic_chaos.protocols.service import retry_headers
from agentic_chaos.protocols.sse import Event

# Bedrock adds this to a stream's last event, and some clients count tokens by it.
_METRICS = "amazon-bedrock-invocationMetrics"


class Invoke(Bedrock, Anthropic):
    name = "invoke"
    path = re.compile(r"/model/(?P<model>.+)/invoke(?:-with-response-stream)?$")
    framing = ChunkStream()

    def plausible(self, body: bytes) -> bool:
        return b'"anthropic_version"' in body and b'"messages"' in body

    def error(
        self, kind: str, *, message: str | None = None, retry_after: float | None = None
    ) -> Response:
        # Anthropic's SDK calls this path too, and reads the standard headers.
        error = super().error(kind, message=message, retry_after=retry_after)
        return error._replace(headers=error.headers + retry_headers(retry_after))

    def _assemble(self, payloads: list[Json]) -> Json:
        message = super()._assemble(payloads)
        for payload in payloads:
            if message and _METRICS in payload:
                message[_METRICS] = payload[_METRICS]
        return message

    def _stream(self, message: Json) -> Iterator[Event]:
        metrics = {_METRICS: message[_METRICS]} if _METRICS in message else {}
        for event in super()._stream(without(message, _METRICS)):
            is_last = event.name == "message_stop"
            yield self.framing.event(payload_of(event) | metrics, event.name) if is_last else event


INVOKE = Invoke()
