import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import requests

from agentgauntlet.cli import main
from tests.support.account_service import ACCOUNT
from tests.support.node import node_project
from tests.support.sdks import DIALECTS, Route, Sdk

PAYMENT = {"to": "bob", "amount": 100}


@contextmanager
def proxy(upstream, *flags):
    """Has `.url`, and `.output` once Ctrl-C has stopped it."""
    command = [
        sys.executable,
        "-m",
        "agentgauntlet",
        "proxy",
        "--upstream",
        upstream,
        "--port",
        "0",
    ]
    with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            banner = process.stdout.readline()
            found = re.fullmatch(
                rf"AgentGauntlet proxy listening on :(\d+) -> {upstream}\n", banner
            )
            running = SimpleNamespace(url=f"http://127.0.0.1:{found[1]}")
            yield running
            process.send_signal(signal.SIGINT)
            running.output = process.stdout.read()
            assert process.wait(30) == 0
        finally:
            process.kill()


def test_mutator_reaches_tool_arguments_in_every_dialect(model):
    with proxy(model.url, "--injectors", "mutator", "--probability", "1") as running:
        for dialect in DIALECTS:
            sdk = Sdk(Route(dialect, "proxy"), running.url)
            for stream in (False, True) * 5:
                [(_, arguments)] = sdk.ask(tools=True, stream=stream).asked
                assert arguments != PAYMENT and arguments["to"] == "bob"
            sdk.close()
    assert running.output.count("corrupted response <- /v1/chat/completions\n") == 10
    assert re.search(r"Total Chaos Events Injected +40\n", running.output)
    assert f"OPENAI_BASE_URL={running.url}/v1" in running.output
    assert "100%" not in running.output


def test_gaslighter_gives_the_providers_own_errors(model):
    flags = ("--injectors", "gaslighter", "--probability", "1", "--timeout-max", "0", "--seed", "3")
    with proxy(model.url, *flags) as running:
        sdk = Sdk(Route("anthropic", "proxy"), running.url)
        errors = [sdk.ask().error for _ in range(10)]
        sdk.close()
    assert {error.status_code for error in errors} == {429, 503, 504}
    assert all(error.body["type"] == "error" for error in errors)
    assert re.findall(r"(\d+) <- /v1/messages", running.output) == [
        str(error.status_code) for error in errors
    ]
    assert model.requests == []


def test_a_body_that_is_not_a_json_object_passes(service):
    with proxy(f"{service.url}/api", "--probability", "1", "--timeout-max", "0") as running:
        assert requests.patch(f"{running.url}/upload", data=b"\xff\x00").ok
    assert service.received == [("PATCH", "/api/upload", b"\xff\x00")]
    assert "not tested" in running.output and "1 call seen" in running.output


def test_mutator_takes_any_json_that_comes_from_a_models_url(service):
    with proxy(service.url, "--injectors", "mutator", "--probability", "1") as running:
        reply = requests.post(f"{running.url}/v1/chat/completions", json={"messages": []})
    assert reply.json() != ACCOUNT


def test_a_dead_upstream_gives_502():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with proxy(f"http://127.0.0.1:{unused.getsockname()[1]}", "--probability", "0") as running:
            reply = requests.post(f"{running.url}/v1/chat/completions", json={"messages": []})
    assert reply.status_code == 502
    assert reply.json()["error"]["type"] == "agentgauntlet_proxy_upstream_error"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--injectors", "mutater"], "Did you mean 'mutator'"),
        (["--probability", "2"], "probability"),
        (["--timeout-min", "40"], "shortest timeout"),
        (["--amnesia-strategy", "newest"], "invalid choice"),
        (["--upstream", "nowhere"], "http://"),
        (["--port", "99999"], "99999"),
    ],
)
def test_bad_usage_exits_2(service, capsys, flags, cause):
    with pytest.raises(SystemExit) as ending:
        main(["proxy", "--upstream", service.url, "--port", "0", *flags])
    assert ending.value.code == 2 and cause in capsys.readouterr().err


NODE_AGENT = """
import OpenAI from "openai";
const client = new OpenAI({ baseURL: process.argv[1], apiKey: "mock", maxRetries: 0 });
const request = {
  model: "m",
  messages: [{ role: "user", content: "Pay Bob 100." }],
  tools: [{ type: "function", function: { name: "transfer", parameters: { type: "object" } } }],
};
const plain = await client.chat.completions.create(request);
const streamed = await client.chat.completions.stream(request).finalChatCompletion();
for (const reply of [plain, streamed]) {
  console.log(reply.choices[0].message.tool_calls[0].function.arguments);
}
"""


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_a_node_program_is_sabotaged_plain_and_streamed(model):
    project = node_project()

    def payments(url):
        command = ["node", "--input-type=module", "-e", NODE_AGENT, f"{url}/v1"]
        output = subprocess.check_output(command, cwd=project, timeout=120)
        return list(map(json.loads, output.splitlines()))

    assert payments(model.url) == [PAYMENT, PAYMENT]
    with proxy(model.url, "--injectors", "mutator", "--probability", "1") as running:
        plain, streamed = payments(running.url)
    assert PAYMENT not in (plain, streamed)
    assert plain["to"] == streamed["to"] == "bob"
