"""The real `ai` package, in each major version, on the Vercel AI Gateway's format."""

import json
import subprocess
from pathlib import Path

import pytest

from agentic_chaos import mock
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.intercept.proxy import ProxyThread
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.providers.conversation import REFUSAL
from agentic_chaos.support.files import write_whole
from tests.support.node import node_project

VERSIONS = {"ai5": ("5.0.304", "v1"), "ai6": ("6.0.357", "v3"), "ai7": ("7.1.24", "v4")}
PAY = {"to": "bob", "amount": 100}
SCRIPT = [{"text": "Paying now.", "tool": "transfer", "arguments": PAY}, "Sent: {result.sent}."]
WHOLE = {"text": "Paying now.", "calls": [PAY], "stop": "tool-calls", "counted": True}
SEEN = {
    "rate_limit": {"error": "rate_limit_exceeded"},
    "model_not_found": {"error": "model_not_found"},
    "duplicate_tool_call": WHOLE | {"calls": [PAY, PAY]},
    "malformed_tool_args": WHOLE | {"calls": ["invalid"]},
    "double_encoded_args": WHOLE | {"calls": ["invalid"]},
    "output_truncated": WHOLE | {"calls": ["invalid"], "stop": "length"},
    "content_filter": WHOLE | {"text": "Paying", "calls": [], "stop": "content-filter"},
    "empty_reply": WHOLE | {"text": "", "calls": [], "stop": "stop"},
    "stop_with_tool_calls": WHOLE | {"stop": "stop"},
    "refusal": WHOLE | {"text": REFUSAL, "calls": [], "stop": "content-filter"},
    "stream_error": {"error": "internal_server_error"},
    "stream_cut": WHOLE | {"calls": [], "stop": "other", "counted": False},
}


class OneFaultEach:
    """A proxy's handler that gives each call the next fault, and no fault a second call."""

    def __init__(self, faults):
        self._faults = iter(faults)

    def open(self, request):
        fault = next(self._faults, None)
        return fault and WireEngine(FaultPlan.of(at=f"0:{fault}").session()).open(request)


@pytest.mark.parametrize("package", VERSIONS)
def test_what_the_caller_sees(package):
    wanted = [f"{name}@npm:ai@{version}" for name, (version, _) in VERSIONS.items()]
    client = node_project("node-gateway", (*wanted, "zod@4")) / "gateway_client.mjs"
    write_whole(client, Path(__file__).with_name(client.name).read_text())
    with mock.serve(SCRIPT) as model, ProxyThread() as proxies:
        url = proxies.open(OneFaultEach([*SEEN] * 2), model.url).url
        command = ["node", client, package, f"{url}/{VERSIONS[package][1]}/ai", str(len(SEEN))]
        seen = iter(json.loads(subprocess.check_output(command, timeout=120)))

    streamed = SEEN | ({"refusal": WHOLE} if package == "ai5" else {})
    if package == "ai5":
        streamed["stream_cut"] = SEEN["stream_cut"] | {"stop": "unknown"}
    plain = streamed | {"stream_error": WHOLE, "stream_cut": WHOLE}
    assert {fault: next(seen) for fault in SEEN} == plain
    assert {fault: next(seen) for fault in SEEN} == streamed
    for answer in (next(seen), next(seen)):
        assert (answer["text"], answer["stop"]) == ("Sent: true.", "stop")
    assert next(seen) == 1536

    *asking, embedding = map(Classifier().classify, model.requests)
    assert {(call.label, call.write) for call in asking} == {("gateway maker/m", False)}
    assert (embedding.kind, embedding.write) == ("tool", False)
