"""Real searches and runs of an agent whose every text is awkward, through every output."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from agentic_chaos import mock
from tests.support.account_service import account_service
from tests.support.running import CHAOS

MARKUP = "</script><img/src=x/onerror=alert(1)><!--]]>{{7*7}}{%raw%}"
NOTE = f"{MARKUP}```**b**[a](b)|@me&lt;\x1b[31m\x00\ud800\uffff\n# h"
SPELLED = r"\x1b[31m\x00\ud800"
FAULTS = "server_error,output_truncated,unknown_tool,truncated_json"


def cli(folder, *words):
    command = [*CHAOS, *words]
    result = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    assert b"agentic_chaos/export" not in result.stderr, result.stderr.decode()
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the results of a search and of a run."""
    folder = tmp_path_factory.mktemp("courier")
    shutil.copy(Path(__file__).with_name("courier.py"), folder)
    (folder / "note.json").write_text(json.dumps(NOTE))
    script = [{"tool": NOTE, "arguments": {"note": NOTE}}, NOTE]
    with mock.serve(script) as model, account_service() as service:
        word = NOTE.replace("\x00\ud800", "")  # No command line can hold these two.
        agent = ("--", sys.executable, "courier.py", model.url, service.url, word)
        searched = cli(folder, "explore", "--out", ".", "--offline", "--faults", FAULTS, *agent)
        assert searched.returncode == 1, searched.stdout
        outputs = ("--save", "run.json", "--html", "run.html", "--contract", "completes_within:60")
        assert cli(folder, "run", "--at", "2:server_error", *outputs, *agent).returncode == 1
    return folder


@pytest.fixture(scope="module", params=["explore.json", "run.json"])
def stored(request, folder):
    outputs = ("--junit", "r.xml", "--aios", "r.json", "--markdown", "r.md")
    assert cli(folder, "report", request.param, *outputs).returncode == 0
    return folder / request.param


def test_text_stays_text_in_the_search_page(folder, visit):
    page = visit(folder / "report.html")
    assert MARKUP in page.inner_text(".subject")
    assert SPELLED in page.inner_text("#findings")
    assert f"GET /{MARKUP}" in page.text_content("#grid")
    shown = set()
    for cell in page.locator("#grid button").all():
        cell.click()
        shown.update(page.locator("#trial .message").all_text_contents())
        assert page.locator("img, script").count() == 2
    for speaker in ("User", "Model", "Model calls ", "Model is told by "):
        assert any(each.startswith(speaker + MARKUP) and SPELLED in each for each in shown)


def test_each_message_is_stored_once_and_every_call_names_its_own(folder):
    found = json.loads((folder / "explore.json").read_text())
    messages = found["messages"]
    roles = [
        [messages[each]["role"] for each in (*call.get("asked", ()), *call["answered"])]
        for call in found["calls"]
    ]
    assert roles == [["user", "call"], ["result"], ["tool", "assistant"]]
    assert len({json.dumps(each) for each in messages.values()}) == len(messages)
    rows = [*found["calls"], *(row for trial in found["results"] for row in trial["timeline"])]
    lists = (row.get(name, ()) for row in rows for name in ("asked", "answered", "intended"))
    assert {each for ids in lists for each in ids} == set(messages)


def test_the_replay_command_on_the_page_shows_its_finding(folder, visit):
    page = visit(folder / "report.html")
    command, kind = page.inner_text("#trial .command code"), page.inner_text("#trial p strong")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-c", command], cwd=folder, env={**os.environ, "PATH": path}, capture_output=True
    )
    assert result.returncode == 1
    assert kind.encode() in result.stdout + result.stderr


def test_text_stays_text_in_the_run_page(folder, visit):
    page = visit(folder / "run.html")
    assert page.inner_text("h1") == "Failed"
    assert f"RuntimeError: {MARKUP}" in page.inner_text(".reason")
    assert f"chat {MARKUP}" in page.inner_text(".call.hit")
    assert "completes_within" in page.inner_text("#contracts")
    assert page.locator("img, script").count() == 2


def test_text_stays_text_in_junit(stored):
    failures = ElementTree.parse(stored.with_name("r.xml")).iter("failure")
    assert any(MARKUP in each.text and SPELLED in each.get("message") for each in failures)


def test_text_stays_text_in_markdown_and_the_terminal(stored):
    summary = cli(stored.parent, "report", stored.name).stdout.decode()
    assert not {"\x1b", "\x00"} & set(summary)
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(summary)
    tokens = [token for block in blocks for token in block.children or [block]]
    holders = {token.type for token in tokens if "script" in token.content or "@" in token.content}
    assert {"code_inline"} <= holders <= {"code_inline", "fence"}
    assert not {token.tag for token in tokens} & {"h1", "a", "img", "table"}
    assert any(SPELLED in token.content for token in tokens)


def test_text_stays_text_in_aios_and_spans(stored, receiver):
    steps = json.loads(stored.with_name("r.json").read_text())["steps"]
    assert any(MARKUP in step["name"] for step in steps)
    assert cli(stored.parent, "report", stored.name, "--otlp", receiver.url).returncode == 0
    assert any(span.name.startswith(f"chat {MARKUP}") for span in receiver.spans)
    assert any(span.name.startswith(f"execute_tool GET /{MARKUP}") for span in receiver.spans)


def test_a_search_that_cannot_start_still_leaves_a_page_that_says_why(tmp_path, visit):
    assert cli(tmp_path, "explore", "--", sys.executable, "-c", "pass").returncode == 3
    page = visit(tmp_path / ".agentic-chaos/report.html")
    assert page.inner_text("h1") == "Inconclusive"
    assert "made no call" in page.inner_text(".reason")


def test_trials_show_their_rate_and_how_to_repeat_each_failure(tmp_path, visit):
    with account_service() as service:
        agent = f"import urllib.request; urllib.request.urlopen('{service.url}')"
        options = ("--trials", "2", "--inject", "server_error", "--save", "t.json")
        cli(tmp_path, "run", *options, "--html", "t.html", "--", sys.executable, "-c", agent)
    page = visit(tmp_path / "t.html")
    cells = page.locator("#rates tbody tr").last.locator("td").all_inner_texts()
    assert cells[:4] == ["server_error", "0 of 2", "0%", "0% to 65.8%"]
    assert page.locator("#troubled-trials td code").all_inner_texts() == ["--at 0:server_error"] * 2
    assert page.locator("#events td").all_inner_texts()[:3] == ["server_error", "2", "2"]
    page.locator("#findings").get_by_role("link", name="Trial 2").click()
    assert page.inner_text("#trial h3 code") == "Trial 2"
    assert page.inner_text("#trial .call.hit .got") == "500"
    assert "HTTPError" in page.inner_text("#trial .output")
    summary = cli(tmp_path, "report", "t.json").stdout.decode()
    assert "- `server_error`: 0 of 2 passed (0% to 65.8%)" in summary
    assert "- Trial 2 failed with `--at 0:server_error`: " in summary


def test_a_saved_run_does_not_pass_when_its_contract_failed(tmp_path):
    with account_service() as service:
        agent = (
            "import contextlib, urllib.request\n"
            f"with contextlib.suppress(OSError): urllib.request.urlopen('{service.url}')"
        )
        options = ("--at", "0:server_error", "--contract", "completes_within:0.001")
        cli(tmp_path, "run", *options, "--save", "run.json", "--", sys.executable, "-c", agent)
    run = json.loads((tmp_path / "run.json").read_text())["run"]
    assert (run["exit_code"], run["verdict"]) == (0, "failed")
    assert [each["status"] for each in run["contracts"]] == ["failed"]
