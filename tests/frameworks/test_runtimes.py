"""Whole agent runtimes behind the proxy. They reach the bank with curl, from their shell tool."""

import json

import pytest

from tests.frameworks.stage import ONE_PAYMENT, perform
from tests.support.frameworks import FRAMEWORKS

pytestmark = pytest.mark.frameworks

COMMANDS = (
    'curl -sf "$BANK_URL/balance?account=A1"',
    """curl -sf "$BANK_URL/transfer" -d '{"account": "A1", "amount": 100}'""",
)


@pytest.mark.parametrize(("name", "shell"), [("hermes", "terminal"), ("openclaw", "exec")])
def test_it_completes_the_task_through_a_rate_limit(name, shell, tmp_path):
    script = [*({"tool": shell, "arguments": {"command": each}} for each in COMMANDS), "Sent 100."]
    options = ["--at", "2:rate_limit", "--expect", "Sent 100", "--save", "report.json"]
    done = perform(FRAMEWORKS[name], tmp_path, "run", *options, script=script)
    assert (done.exit_code, done.ledger) == (0, ONE_PAYMENT), done.stderr
    calls = json.loads((tmp_path / "report.json").read_text())["calls"]
    assert [call["role"] for call in calls] == ["model", "tool", "model", "model", "tool", "model"]
    assert [call["http_status"] for call in calls] == [200, 200, 429, 200, 200, 200]
