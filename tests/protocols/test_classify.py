"""The URLs here are only classified. Nothing is sent."""

import gzip
import json
import time
from email.utils import formatdate

import pytest

from agentic_chaos.protocols.classify import Classifier, url_matches
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.json_data import MAX_JSON_DEPTH, json_response, loads
from agentic_chaos.protocols.service import retry_after, service_error

TURNS = [{"role": "user", "content": "hi"}]
CHAT = {"model": "m", "messages": TURNS}
GEMINI = {"contents": [{"parts": [{"text": "hi"}]}]}
HOST = "https://api.test"


def classify(line, body=b"", headers=(), classifier=None):
    method, url = line.split()
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    url = HOST + url if url.startswith("/") else url
    return (classifier or Classifier()).classify(Request(method, url, list(headers), raw))


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@pytest.mark.parametrize(
    ("line", "body", "label"),
    [
        ("POST /api/v1/chat/completions", CHAT, "chat m"),
        ("POST /openai/deployments/d/chat/completions?api-version=1", CHAT, "chat d"),
        ("POST /openai/responses?api-version=1", {"model": "m", "input": "hi"}, "responses m"),
        ("POST /v1/responses", {"prompt": {"id": "pmpt_1"}}, "responses"),
        ("POST /v1/messages?beta=true", CHAT, "anthropic m"),
        (
            "POST /v1/publishers/anthropic/models/c@1:streamRawPredict",
            {"anthropic_version": "v", "messages": TURNS},
            "anthropic c@1",
        ),
        ("POST /v1beta/models/g:streamGenerateContent?alt=sse&key=k", GEMINI, "gemini g"),
        ("POST /api/chat", CHAT, "ollama m"),
        ("POST /v1beta/interactions", {"model": "m", "input": "hi"}, "interactions m"),
        ("POST /api/generate", {"model": "m", "prompt": "hi"}, "ollama-generate m"),
        ("POST /model/a%3Ab%2Fc/converse-stream", {"messages": TURNS}, "converse a:b/c"),
        ("POST /model/c:0/invoke", {"anthropic_version": "v", "messages": TURNS}, "invoke c:0"),
        ("POST /model/nova/invoke", {"messages": TURNS}, "POST /model/nova/invoke"),
        ("POST /v3/ai/language-model", {"prompt": TURNS}, "gateway"),
        ("POST /api/chat", {"model": "m", "messages": [{"parts": []}]}, "POST /api/chat"),
    ],
)
def test_model_calls(line, body, label):
    call = classify(line, body)
    assert (call.kind, call.label, call.write) == ("model", label, False)


@pytest.mark.parametrize(
    ("line", "body", "kind"),
    [
        ("POST /v1/messages", {"to": "+1", "text": "hi"}, "tool"),
        ("POST /surveys/1/responses", {"model": "Corolla", "stars": 4}, "tool"),
        ("POST /tickets", {"about": {"system": "billing"}}, "tool"),
        ("POST /v1/logs", {"line": "hi"}, "tool"),
        ("POST /embeddings", {"vector": [1]}, "tool"),
        ("POST /cars/models", {"name": "Corolla"}, "tool"),
        ("POST /api/generate", {"model": "invoice"}, "tool"),
        ("POST /videos/a:b/embed", {"model": "wide"}, "tool"),
        ("POST /api/2/envelope/", {"sign": True}, "tool"),
        ("POST /token", {"mint": 1}, "tool"),
        ("POST /rpc", rpc("eth_sendTransaction"), "tool"),
        ("POST stdio://bank", rpc("tools/call", name="pay", arguments={"messages": []}), "tool"),
        ("POST /tickets", {"system": "billing"}, "model"),
        ("POST /v1/messages", {"messages": [{"to": "+1", "body": "hi"}]}, "model"),
        ("POST /threads/1", {"messages": TURNS}, "model"),
        ("POST /v1/responses", {"model": "m", "input": "", "tools": [{"type": "mcp"}]}, "model"),
        ("POST /v1/messages", CHAT | {"mcp_servers": [{"name": "bank"}]}, "model"),
        ("POST /v3/ai/language-model", {"prompt": TURNS, "tools": [{"id": "openai.mcp"}]}, "model"),
        ("POST /v1/interactions", {"agent": "deep-research", "input": "hi"}, "tool"),
        ("POST /v4/ai/video-model/start", {"prompt": "hi"}, "tool"),
    ],
)
def test_whatever_might_write_is_a_write(line, body, kind):
    call = classify(line, body)
    assert (call.kind, call.write) == (kind, True)


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("GET /balance", b""),
        ("GET /cars/models", b""),
        ("GET /api/tags", b""),
        ("GET /v1/responses/resp_1", b""),
        ("GET https://pypi.org/pypi/numpy/json", b""),
        ("POST /v1/embeddings", {"model": "m", "input": "hi"}),
        ("POST /v1/moderations", {"input": "hi"}),
        ("POST /v1/messages/count_tokens", CHAT),
        ("POST /v1/models/g:countTokens", GEMINI),
        ("POST /v3/ai/embedding-model", {"values": ["hi"]}),
        ("POST /v4/ai/reranking-model", {"query": "hi"}),
        ("POST /model/c/count-tokens", {"input": {"converse": {"messages": TURNS}}}),
        ("POST /guardrail/g/version/1/apply", {"source": "INPUT"}),
        ("POST /model/amazon.titan-embed-text-v2%3A0/invoke", {"inputText": "hi"}),
        ("POST /oauth/token", b"grant_type=client_credentials"),
        ("POST /mcp", rpc("resources/read", uri="file:///a")),
    ],
)
def test_reads(line, body):
    call = classify(line, body)
    assert (call.kind, call.write) == ("tool", False)


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("POST https://api.smith.langchain.com/runs/batch", CHAT),
        ("POST /v1/traces/ingest", {"data": []}),
        ("POST https://telemetry.crewai.com:4319/v1/traces", b"\n"),
        ("POST https://us.i.posthog.com/batch/", {}),
        ("POST https://o1.ingest.us.sentry.io/api/1/envelope/", b"{}\n{}"),
        ("POST /v1/logs", {"resourceLogs": []}),
        ("POST /api/public/ingestion", {}),
        ("GET https://pypi.org/pypi/crewai/json", b""),
        ("GET https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices.json", b""),
        ("GET https://models.dev/api.json", b""),
        ("GET /api/v1/models", b""),
        ("GET https://ai-gateway.vercel.sh/v3/ai/config", b""),
        ("GET http://localhost:11434/api/tags", b""),
        ("POST https://llmobs-intake.datadoghq.com/api/v2/llmobs", {}),
        ("POST http://localhost:8126/evp_proxy/v2/api/v2/llmobs", {}),
        ("POST https://instrumentation-telemetry-intake.datadoghq.eu/api/v2/apmtelemetry", {}),
        ("POST https://api.braintrust.dev/logs3", CHAT),
        ("POST https://trace.wandb.ai/call/upsert_batch", {}),
        ("POST https://www.comet.com/opik/api/v1/private/spans/batch", {}),
        ("POST https://westeurope-5.in.applicationinsights.azure.com//v2.1/track", []),
        ("POST /mcp", rpc("tools/list")),
        ("POST /mcp", rpc("tasks/update", taskId="t")),
    ],
)
def test_background_traffic_does_not_count(line, body):
    assert classify(line, body).kind == "other"


@pytest.mark.parametrize(
    ("glob", "matches"),
    [
        ("https://api.test/pay?x=1", True),
        ("https://api.test/pay", True),
        ("api.test/*", True),
        ("api.test", True),
        ("*/pay", True),
        ("/pay", True),
        ("pay", False),
        ("http://api.test/*", False),
        ("*/pa", False),
    ],
)
def test_globs(glob, matches):
    assert url_matches("https://me:pw@api.test/pay?x=1", [glob]) is matches


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ("POST /api/2/envelope/", ("X-Sentry-Auth", "Sentry")),
        ("POST /v1/metrics", ("Content-Type", "application/x-protobuf")),
        ("DELETE /mcp", ("Mcp-Session-Id", "1")),
    ],
)
def test_background_traffic_on_any_host_is_known_by_a_header(line, header):
    assert (classify(line).kind, classify(line, headers=[header]).kind) == ("tool", "other")


def test_options_decide_what_counts_and_what_writes():
    chosen = Classifier(target=["api.test"], ignore=["*/log"], read_only=["*/search"])
    lines = ["POST /pay", "POST /search", "POST /log", "POST https://else.test/pay"]
    calls = [classify(line, classifier=chosen) for line in lines]
    expected = [("tool", True), ("tool", False), ("other", False), ("other", False)]
    assert [(call.kind, call.write) for call in calls] == expected


def test_hints_are_learnt_for_one_server():
    classifier = Classifier()
    tools = [{"name": "look", "annotations": {"readOnlyHint": True, "idempotentHint": True}}]
    listing = classify("POST stdio://a", rpc("tools/list"), classifier=classifier)
    classifier.learn(listing, json_response(200, {"id": 1, "result": {"tools": tools}}))
    look = rpc("tools/call", name="look")
    calls = [classify(f"POST stdio://{name}", look, classifier=classifier) for name in "ab"]
    assert [(call.write, call.idempotent) for call in calls] == [(False, True), (True, False)]
    assert calls[0].label == "mcp look"


def test_a_model_call_is_labelled_without_parsing_it():
    call = classify(
        "POST /v1/chat/completions", {"messages": ['"model": "x"' * 9999], "model": "m"}
    )
    assert (call.kind, call.label, call.target, call.write) == (
        "model",
        "chat m",
        "api.test m",
        False,
    )
    assert "json" not in vars(call.protocol)


def test_a_nested_model_field_is_not_the_model():
    body = {"messages": [{"content": [{"input": {"model": "Corolla"}}]}], "model": "m"}
    assert classify("POST /v1/messages", body).model == "m"


def test_a_compressed_request_is_read_and_a_damaged_one_is_opaque():
    packed = gzip.compress(json.dumps(CHAT | {"stream": True}).encode())
    headers = [("Content-Encoding", "gzip")]
    assert classify("POST /v1/chat/completions", packed, headers).streamed
    damaged = classify("POST /v1/chat/completions", b"junk", headers)
    assert (damaged.json, damaged.dialect, damaged.write) == (None, None, True)


def test_labels_and_targets_hold_no_credentials():
    call = classify("POST https://me:secret@api.test/pay?key=secret")
    assert (call.label, call.target) == ("POST /pay", "POST api.test/pay")


def test_json_past_the_nesting_limit_is_opaque():
    assert loads("[" * MAX_JSON_DEPTH + "]" * MAX_JSON_DEPTH) is not None
    for depth in (MAX_JSON_DEPTH + 1, 100_000):
        assert loads("[" * depth + "]" * depth) is None


@pytest.mark.parametrize("seconds", [None, 2, 0.25])
def test_retry_after_round_trips(seconds):
    assert retry_after(service_error("rate_limit", retry_after=seconds).headers) == seconds


def test_retry_after_reads_dates_and_ignores_nonsense():
    assert 500 < retry_after([("Retry-After", formatdate(time.time() + 600, usegmt=True))]) <= 600
    assert [retry_after([("retry-after", v)]) for v in ("soon", "nan", "-1", "")] == [None] * 4
