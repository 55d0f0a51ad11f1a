import socket
import subprocess
import sys
from datetime import timedelta

import pytest

from tests.support import reports
from tests.support.explorations import exploration, finding, large_exploration, row, trial

ERROR, CLIENT = 2, 3  # As OTLP numbers a status and a span kind.
SEARCH = exploration("passed")


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


def test_a_run_is_one_trace_by_the_genai_conventions(report, receiver):
    timeline = [
        row(0, 1.0, label="anthropic claude-x", got="429", fault="rate_limit"),
        row(1, 1.5, kind="model", label="anthropic claude-x", retry_of=0),
        row(2, 1.75, kind="tool", label="mcp transfer", write=True),
    ]
    usage = {"input_tokens": 118, "output_tokens": 8}
    logged = reports.ok("chat", index=1, url="https://models.example:8443/v1/messages", usage=usage)
    run = {"verdict": "failed", "timeline": timeline, "findings": [finding("hang", "high", "")]}
    result = report(reports.report(logged, run=run), "--otlp", receiver.url)

    assert (result.exit_code, result.stderr) == (0, "Sent 4 spans.\n")
    assert receiver.paths == ["/v1/traces"]
    root, refused, retry, tool = receiver.spans
    assert (root.name, root.status.code) == ("invoke_agent run", ERROR)
    assert attributes(root.events[0]) == {"kind": "hang", "detail": "It showed hang."}
    assert {(span.trace_id, span.parent_span_id) for span in (refused, retry, tool)} == {
        (root.trace_id, root.span_id)
    }
    assert refused.status.code == ERROR
    assert attributes(refused)["error.type"] == "429"
    assert attributes(refused)["agentic_chaos.fault"] == "rate_limit"
    assert (retry.name, retry.kind, retry.status.code) == ("chat claude-x", CLIENT, 0)
    assert retry.start_time_unix_nano == (reports.START + timedelta(seconds=1.5)).timestamp() * 1e9
    assert retry.end_time_unix_nano - retry.start_time_unix_nano == 50_000_000

    from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as gen_ai

    assert attributes(retry) == {
        gen_ai.GEN_AI_OPERATION_NAME: "chat",
        gen_ai.GEN_AI_PROVIDER_NAME: "anthropic",
        gen_ai.GEN_AI_REQUEST_MODEL: "claude-x",
        gen_ai.GEN_AI_USAGE_INPUT_TOKENS: 118,
        gen_ai.GEN_AI_USAGE_OUTPUT_TOKENS: 8,
        "server.address": "models.example",
        "server.port": 8443,
        "agentic_chaos.call.index": 1,
        "agentic_chaos.call.write": False,
        "agentic_chaos.call.retry_of": 0,
    }
    assert tool.name == "execute_tool transfer"
    assert attributes(tool)[gen_ai.GEN_AI_TOOL_NAME] == "transfer"


def test_a_search_is_a_trace_for_each_trial_and_none_is_dropped(report, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    document = large_exploration(200)
    report(document, "--otlp", receiver.url)
    calls = 10 + sum(len(each["timeline"]) for each in document["results"])
    assert len(receiver.spans) == 201 + calls
    assert len({span.trace_id for span in receiver.spans}) == 201
    assert receiver.paths == ["/v1/traces"] * 3


@pytest.mark.parametrize("path", ["", "/", "/v1/traces", "/v1/traces/"])
def test_a_base_url_with_a_path_gets_the_standard_one_once(report, receiver, path):
    report(SEARCH, "--otlp", f"{receiver.url}/api/public/otel{path}")
    assert receiver.paths == ["/api/public/otel/v1/traces"]


@pytest.mark.parametrize(("scheme", "port"), [("https", 443), ("http", 80), ("stdio", None)])
def test_a_default_port_is_stated(report, receiver, scheme, port):
    logged = reports.ok("chat", index=0, url=f"{scheme}://models.example/v1/messages")
    run = {"verdict": "passed", "timeline": [row(0, 1.0)], "findings": []}
    report(reports.report(logged, run=run), "--otlp", receiver.url)
    assert attributes(receiver.spans[1]).get("server.port") == port


def test_a_trial_on_virtual_time_does_not_end_in_the_future(report, receiver, tmp_path):
    report(exploration("passed", [trial("0:stall", seconds=600)]), "--otlp", receiver.url)
    saved = (tmp_path / "result.json").stat().st_mtime_ns
    assert receiver.spans[-1].end_time_unix_nano == pytest.approx(saved, abs=1e6)


def test_a_receiver_that_refuses_is_an_error(report, receiver):
    receiver.status = 401
    result = report(SEARCH, "--otlp", receiver.url.replace("//", "//me:hunter2@"))
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 2
    assert f"receiver at 127.0.0.1:{receiver.server_port} failed" in line
    assert "401" in line
    assert "hunter2" not in line


def test_a_dead_receiver_is_an_error_and_files_are_still_written(
    report, receiver, monkeypatch, tmp_path
):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.5")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        result = report(SEARCH, "--otlp", url, "--junit", "r.xml")
    assert result.exit_code == 2
    assert result.stderr.splitlines()[-1].startswith("Error: The OTLP receiver at 127.0.0.1:")
    assert (tmp_path / "r.xml").exists()


def test_a_disabled_sdk_is_an_error(report, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    result = report(SEARCH, "--otlp", receiver.url)
    assert (result.exit_code, "OTEL_SDK_DISABLED" in result.stderr) == (2, True)


@pytest.mark.parametrize("url", ["", "127.0.0.1", "grpc://127.0.0.1", "http://127.0.0.1:port"])
def test_what_is_no_http_url_is_refused(report, receiver, url):
    result = report(SEARCH, "--otlp", url)
    assert (result.exit_code, "--otlp needs the URL" in result.stderr) == (2, True)


def test_the_missing_extra_is_named(receiver):
    code = "import sys; sys.modules['opentelemetry'] = None; import agentic_chaos.cli.main as m; m.app()"  # noqa: E501
    command = [sys.executable, "-c", code, "report", "result.json", "--otlp", receiver.url]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.startswith("Error: --otlp needs the otel extra: pip install ")
