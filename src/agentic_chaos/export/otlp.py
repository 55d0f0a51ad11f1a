"""OpenTelemetry spans, named by the GenAI conventions and sent over OTLP/HTTP.

Each run of the agent is one trace. No prompt, reply or output is sent, but for what findings quote.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from logging.handlers import BufferingHandler
from typing import NamedTuple
from urllib.parse import urlsplit

from agentic_chaos.export.overview import Overview
from agentic_chaos.export.schema import Row, Symptom
from agentic_chaos.protocols.providers.dialects import DIALECTS
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.text import counted, excerpt
from agentic_chaos.support.version import __version__

try:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
    from opentelemetry.sdk.trace.export import SpanExportResult
    from opentelemetry.sdk.trace.sampling import ALWAYS_ON
    from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
except ImportError as error:
    raise UsageError(
        "--otlp needs the otel extra: pip install opentelemetry-sdk "
        "opentelemetry-exporter-otlp-proto-http"
    ) from error

Attributes = dict[str, str | int | bool]

_SPANS_PER_REQUEST = 512
_TRACES_PATH = "/v1/traces"
_DEFAULT_PORTS = {"http": 80, "https": 443}
# A model call's label starts with its dialect, which gives the operation and the provider.
_DIALECTS = {each.name: (each.operation, each.provider) for each in DIALECTS}


class _AgentRun(NamedTuple):
    calls: Sequence[Row]
    seconds: float
    outcome: str
    findings: Sequence[Symptom] = ()
    schedule: str = ""


def traces_endpoint(url: str) -> str:
    """A base URL gets the standard path after its own, unless it already ends in that."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            base = parts.path.rstrip("/").removesuffix(_TRACES_PATH)
            return parts._replace(path=base + _TRACES_PATH).geturl()
    raise UsageError(
        "--otlp needs the URL of an OTLP/HTTP receiver, such as http://localhost:4318."
    )


def send_spans(overview: Overview, url: str, ended: datetime) -> int:
    """Returns the number sent. `ended` dates a search, whose trials have clocks of their own."""
    endpoint = traces_endpoint(url)
    resource = Resource.create({"service.name": "agentic-chaos"})
    provider = TracerProvider(ALWAYS_ON, resource.merge(OTELResourceDetector().detect()), False)
    tracer = provider.get_tracer("agentic-chaos", __version__)
    spans = (span for run in _runs(overview) for span in _trace(tracer, overview, run, ended))
    # The exporter tells why it failed only to its log.
    logger, complaints = logging.getLogger("opentelemetry"), BufferingHandler(1000)
    logger.addHandler(complaints)
    exporter, sent = OTLPSpanExporter(endpoint), 0
    try:
        while batch := list(islice(spans, _SPANS_PER_REQUEST)):
            if exporter.export(batch) is not SpanExportResult.SUCCESS:
                raise _not_received(endpoint, sent, complaints.buffer)
            sent += len(batch)
    finally:
        exporter.shutdown()  # type: ignore[no-untyped-call]
        logger.removeHandler(complaints)
    return sent


def _not_received(endpoint: str, sent: int, log: Sequence[logging.LogRecord]) -> UsageError:
    parts = urlsplit(endpoint)
    host = parts.netloc.rpartition("@")[2]
    cause = log[0].getMessage() if log else "no reason given"
    for secret in filter(None, (parts.password, parts.query)):
        cause = cause.replace(secret, "…")
    progress = f" after the first {counted(sent, 'span')}" if sent else ""
    return UsageError(f"The OTLP receiver at {host} failed{progress}: {excerpt(cause, 300)}")


def _runs(overview: Overview) -> Iterator[_AgentRun]:
    if overview.kind != "explore":
        schedule = overview.replay.removeprefix("--at ")
        yield _AgentRun(
            overview.calls, overview.seconds, overview.verdict, overview.findings, schedule
        )
        return
    yield _AgentRun(overview.calls, 0.0, "clean" if overview.calls else "inconclusive")
    for trial in overview.trials:
        yield _AgentRun(
            trial.timeline, trial.seconds, trial.outcome, trial.findings, trial.schedule
        )


def _trace(
    tracer: Tracer, overview: Overview, run: _AgentRun, ended: datetime
) -> Iterator[ReadableSpan]:
    seconds = max([0.0, run.seconds, *(call.end for call in run.calls)])
    start = overview.started.timestamp() if overview.started else ended.timestamp() - seconds

    def at(offset: float) -> int:
        return max(0, round(start * 1e9) + round(offset * 1e9))

    def finished(span: Span, offset: float) -> ReadableSpan:
        span.end(at(offset))
        if not isinstance(span, ReadableSpan):
            raise UsageError("OTEL_SDK_DISABLED is set, so --otlp can send nothing.")
        return span

    agent = excerpt(overview.subject, 80)
    attributes: Attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent,
        "agentic_chaos.verdict": overview.verdict,
        "agentic_chaos.outcome": run.outcome,
    }
    if run.schedule:
        attributes["agentic_chaos.schedule"] = run.schedule
    root = tracer.start_span(f"invoke_agent {agent}", attributes=attributes, start_time=at(0))
    for finding in run.findings:
        said = {"kind": finding.kind, "detail": finding.detail}
        root.add_event("agentic_chaos.finding", said, at(seconds))
    if run.outcome == "failed":
        root.set_attribute("error.type", run.findings[0].kind if run.findings else "_OTHER")
        root.set_status(StatusCode.ERROR, run.findings[0].detail if run.findings else None)
    yield finished(root, seconds)
    for call in run.calls:
        name, kind, attributes = _describe(call)
        parent = set_span_in_context(root)
        span = tracer.start_span(name, parent, kind, attributes, start_time=at(call.start))
        if call.errored:
            span.set_attribute("error.type", call.got.removeprefix("HTTP "))
            span.set_status(StatusCode.ERROR)
        yield finished(span, max(call.start, call.end))


def _describe(call: Row) -> tuple[str, SpanKind, Attributes]:
    name, kind = call.label, SpanKind.INTERNAL
    attributes: dict[str, str | int | bool | None] = {
        "agentic_chaos.call.index": call.index,
        "agentic_chaos.call.write": call.write,
        "agentic_chaos.call.retry_of": call.retry_of,
        "agentic_chaos.fault": call.fault,
    }
    if call.kind == "model":
        dialect, _, model = call.label.partition(" ")
        operation, provider = _DIALECTS.get(dialect, ("chat", None))
        model = model if provider else ""
        name, kind = f"{operation} {model}".rstrip(), SpanKind.CLIENT
        attributes |= {
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model or None,
        }
    elif call.kind == "tool":
        tool = call.label.removeprefix("mcp ")
        name = f"execute_tool {tool}"
        attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
    if call.usage:
        attributes |= {f"gen_ai.usage.{field}": tokens for field, tokens in call.usage}
    with suppress(ValueError):
        address = urlsplit(call.url)
        port = address.port or _DEFAULT_PORTS.get(address.scheme)
        attributes |= {"server.address": address.hostname, "server.port": port}
    return name, kind, {key: value for key, value in attributes.items() if value is not None}
