import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import agentic_chaos
from agentic_chaos.recording.file import Recording
from agentic_chaos.support.errors import UsageError

FORMATS = Path(__file__).parents[1] / "formats"
SAMPLE = (FORMATS / "recording-1.jsonl").read_text()

CARRIER = """
import json, os, sys
from urllib.request import Request, urlopen
secret = os.environ["SERVICE_TOKEN"]
from_dotenv = open(".env").read().split("=")[1].strip()
headers = {"AUTHORIZATION": "Bearer canary-header-0001", "X-Api-Key": "canary-header-0002",
           "Cookie": "session=canary-cookie-0003"}
print("starting with", secret, from_dotenv, sys.argv[2])
print(secret, file=sys.stderr)
url = os.environ["BANK_URL"] + "/balance?account=A1&access_token=canary-query-0004"
try:
    urlopen(Request(url, headers=headers), timeout=1).read()
    order = {"account": "A1", "amount": 5, "api_key": "canary-field-0005", "memo": from_dotenv}
    payment = Request(os.environ["BANK_URL"] + "/transfer", json.dumps(order).encode())
    urlopen(payment, timeout=1).read()
except OSError as error:
    raise RuntimeError(f"{url} {headers} {secret} postgres://me:canary-url-0006@db/x") from error
body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": f"Say {secret}"}]}
model = os.environ["OPENAI_BASE_URL"] + "/chat/completions?key=canary-query-0007"
lines = urlopen(Request(model, json.dumps(body).encode(), headers), timeout=1)
chunks = [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]
print("".join(each["choices"][0]["delta"].get("content") or "" for each in chunks))
"""


def test_no_credential_reaches_a_file_or_summary_and_replay_still_matches(world, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "canary-environment-0008")
    Path(".env").write_text("DB_PASSWORD=canary-dotenv-0009\n")
    Path("carrier.py").write_text(CARRIER)
    command = [sys.executable, "carrier.py", "--api-key", "canary-argument-0010"]
    options = ["--faults", "server_error,stream_cut,output_truncated", "--write-tests", "out/t.py"]
    first = world.cli("explore", *options, "--", *command)
    found = world.found
    again = world.cli("explore", *options, "--recording", "out/t.recording.jsonl", "--", *command)
    assert world.found == found >= {("silent_wrong", "2:stream_cut")}
    replayed = world.cli("replay", "0:server_error", "--", *command)
    assert "RuntimeError" in replayed.stderr
    ours = [*Path(".agentic-chaos").iterdir(), *Path("out").iterdir()]
    texts = {str(path): path.read_text() for path in ours}
    texts |= {str(n): each.stdout + each.stderr for n, each in enumerate((first, again, replayed))}
    assert [name for name, text in texts.items() if "canary" in text] == []
    assert len(world.bank.ledger) == 1


def test_a_regression_test_fails_until_the_fix_and_then_needs_no_key(world, monkeypatch):
    world.explore("--faults", "empty_reply", "--write-tests", "checks/test_agent.py")
    count = sum(1 + len(each["variants"]) for each in world.result["findings"])

    def run_tests():
        argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_agent.py"]
        return subprocess.run(argv, cwd="checks", capture_output=True, text=True).stdout

    assert f"{count} failed" in run_tests()
    agent = Path("teller.py")
    agent.write_text(agent.read_text().replace("set(sys.argv[1:])", "{'reminds'}"))
    shutil.rmtree(".agentic-chaos")
    assert f"{count} passed" in run_tests()
    asked = len(world.model.requests)
    assert asked == 3
    monkeypatch.delenv("OPENAI_API_KEY")
    assert f"{count} passed" in run_tests()
    assert (len(world.model.requests), len(world.bank.ledger)) == (asked, 1)


@pytest.mark.parametrize(
    "text",
    [SAMPLE, "\ufeff" + SAMPLE.replace("\n", "\r\n"), "\n" + SAMPLE.replace("\n", "\n\n")],
    ids=["as written", "windows", "blank lines"],
)
def test_a_recording_of_format_1_replays_on_other_ports(world, text):
    Path("kept.jsonl").write_bytes(text.encode())
    trial = agentic_chaos.replay("4:empty_reply", world.agent(), recording="kept.jsonl")
    assert [finding.kind for finding in trial.findings] == ["silent_wrong"]
    assert (world.model.requests, world.bank.ledger) == ([], [])


def test_a_recording_with_a_broken_url_only_fails_to_match(world):
    Path("kept.jsonl").write_text(SAMPLE.replace("//127.0.0.1:18002/transfer", "//[127/transfer"))
    trial = agentic_chaos.replay("4:empty_reply", world.agent(), recording="kept.jsonl")
    assert (trial.verdict, world.bank.ledger) == ("inconclusive", [])
    assert "call 3, POST /transfer" in trial.reason


def test_a_result_of_format_1_is_accepted(world):
    found = agentic_chaos.explore(
        world.agent(), faults="empty_reply", accept=FORMATS / "explore-1.json"
    )
    assert (found.verdict, {finding.accepted for finding in found.findings}) == ("passed", {True})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        (SAMPLE[:-40], "cut short"),
        ("".join(SAMPLE.splitlines(keepends=True)[:-1]), "cut short"),
        (SAMPLE.replace('"format": 1', '"format": 3'), "Upgrade"),
        (SAMPLE.replace('"status": 200', '"status": "ok"'), "damaged"),
        ((FORMATS / "explore-1.json").read_text(), "is not one"),
    ],
    ids=["empty", "cut", "line lost", "newer", "edited", "wrong kind"],
)
def test_a_bad_recording_is_named_with_its_cause(world, text, said):
    Path("kept.jsonl").write_text(text)
    with pytest.raises(UsageError, match=f"kept.jsonl.*{said}"):
        agentic_chaos.explore(world.agent(), recording="kept.jsonl")
    assert Path("kept.jsonl").read_text() == text


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.data())
def test_any_edit_of_a_recording_loads_or_is_refused_plainly(data):
    lines = [json.loads(line) for line in SAMPLE.splitlines()]
    holder = data.draw(st.sampled_from([*lines, lines[1]["request"], lines[1]["response"]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(JSON)
    try:
        recording = Recording.parse("\n".join(map(json.dumps, lines)), "It")
    except UsageError as error:
        assert str(error).startswith("It")
    else:
        assert len(recording.entries) == 5
