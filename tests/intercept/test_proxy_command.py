"""`agentic-chaos proxy`, in front of the offline model."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager

import httpx
import openai
import pytest
from typer.testing import CliRunner

from agentic_chaos import mock
from agentic_chaos.cli.main import app
from agentic_chaos.mock import bank
from tests.support.raw_server import RawServer
from tests.support.running import CHAOS

ASK = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}


@contextmanager
def started(upstream, *options):
    command = [*CHAOS, "proxy", "--port", "0"]
    with subprocess.Popen(
        [*command, "--upstream", upstream, *options], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            banner = ""
            while "OPENAI_BASE_URL" not in banner and (line := process.stdout.readline()):
                banner += line
            url = re.search(r"OPENAI_BASE_URL=(\S+)", banner)[1]
            with openai.OpenAI(base_url=url, api_key="sk-canary-canary", max_retries=0) as client:
                yield process, banner, client.chat.completions
        finally:
            process.kill()


def stop(process, how):
    process.send_signal(how)
    return process.stdout.read(), process.wait(30)


def test_it_injects_sums_up_and_saves(tmp_path):
    report = tmp_path / "report.json"
    with (
        mock.serve() as model,
        started(model.url, "--at", "0:rate_limit", "--save", report) as (process, _, chat),
    ):
        with pytest.raises(openai.RateLimitError):
            chat.create(**ASK)
        assert chat.create(**ASK).choices[0].message.content
        summary, code = stop(process, signal.SIGINT)
    assert code == 0 and "2 calls seen, 1 fault fired" in summary and "rate_limit" in summary
    assert [call["http_status"] for call in json.loads(report.read_text())["calls"]] == [429, 200]
    assert "canary" not in report.read_text()


def test_a_dry_run_lists_what_it_would_have_injected():
    with (
        mock.serve() as model,
        started(model.url, "--inject", "outage", "--dry-run") as (process, _, chat),
    ):
        assert chat.create(**ASK).choices[0].message.content
        summary, _ = stop(process, signal.SIGINT)
    assert "1 fault planned, none injected" in summary and "1  outage" in summary


def test_probability_zero_passes_everything():
    with mock.serve() as model:
        upstream = model.url.replace("//", "//me:canary@")
        with started(upstream, "--probability", "0", "--seed", "7") as (process, banner, chat):
            for _ in range(5):
                assert list(chat.create(**ASK, stream=True))[-1].choices[0].finish_reason == "stop"
            summary, code = stop(process, signal.SIGTERM)
    assert code == 0 and "5 calls seen, 0 faults fired" in summary
    assert "seed 7" in banner and "canary" not in banner


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--upstream", "api.example"], "needs http://"),
        (["--inject", "rate_limt"], "Did you mean 'rate_limit'"),
        (["--port", "70000"], "not between"),
        (["--host", ""], "empty"),
        ([], "in use"),
    ],
)
def test_bad_input_gets_one_line(options, complaint):
    with RawServer() as server:
        usual = ["--upstream", server.url, "--port", str(server.port)]
        result = CliRunner().invoke(app, ["proxy", *usual, *options])
    assert result.exit_code == 2
    assert complaint in result.output and result.output.count("\n") == 1


def test_only_the_next_attempt_at_a_write_that_it_spoilt_is_held_back():
    def pay(url):
        return httpx.post(f"{url}/transfer", json={"account": "A1", "amount": 5}).text

    with bank.serve() as teller, started(teller.url, "--at", "0-1:html_body") as (_, banner, _):
        url = re.search(r"Listening on (\S+)", banner)[1]
        replies = [pay(url) for _ in range(4)]

    assert ["<html>" in reply for reply in replies] == [True, True, False, False]
    assert [json.loads(reply)["transfer"] for reply in replies[2:]] == [1, 2]
    assert len(teller.ledger) == 2
