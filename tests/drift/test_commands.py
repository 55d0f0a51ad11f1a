import json
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agentic_chaos import drift
from agentic_chaos.cli.main import app
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.json_data import json_response
from agentic_chaos.protocols.providers.conversation import ModelReply
from agentic_chaos.protocols.providers.dialects import dialect_for
from agentic_chaos.recording.file import Entry, Recording
from tests.support.running import KEY, world_in

STATE = Path("base.drift-state.json")


def run(line):
    result = CliRunner().invoke(app, ["drift", *shlex.split(line)], env={"COLUMNS": "20"})
    assert result.exception is None or isinstance(result.exception, SystemExit)
    return result.exit_code, result.output


def taken(options):
    line = f"snapshot --name n --save s.json {options}"
    assert run(line) == (0, "Saved drift snapshot to s.json\n")
    return drift.load_snapshot("s.json")


@pytest.fixture(autouse=True)
def baseline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drift.save_snapshot("base.json", drift.DriftSnapshot.create(name="base", output_text="a b"))


def test_a_direct_value_outranks_its_file():
    made = taken(
        "--prompt-text '' --prompt-file none --output-text o --output-file none --model m "
        "--retrieval-item x --retrieval-item y --retrieval-file none --model-fingerprint f "
        "--embedding-model e"
    )
    assert (made.prompt_text, made.output_text, made.retrieval_items) == ("", "o", ["x", "y"])
    assert (made.model_name, made.model_fingerprint, made.embedding_model) == ("m", "f", "e")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_people_save_them(encoding):
    Path("f.txt").write_text("café\n✓\n", encoding, newline="\r\n")
    made = taken("--prompt-file f.txt --output-file f.txt --retrieval-file f.txt")
    assert (made.prompt_text, made.output_text) == ("café\n✓\n", "café\n✓\n")
    assert made.retrieval_items == ["café", "✓"]


def test_drift_is_reported_once():
    line = "compare base.json --output-text 'a c' --model m --save r.json"
    assert run(line) == (
        2,
        "Drift Findings\n"
        "  Signal  Changed  Score          Message\n"
        "  model   yes      -              Model metadata changed.\n"
        "  output  yes      0.500 / 0.180  Output distribution drift detected (distance=0.500).\n"
        "Drift detected: yes\n"
        "Saved drift report to r.json\n",
    )
    report, state = drift.load_report("r.json"), STATE.read_text()
    assert (report.name, report.fingerprint() in state) == ("base", True)
    Path("r.json").unlink()
    for repeat in ("", "--cooldown-minutes 0", "--emit-always"):
        code, shown = run(f"{line} {repeat}")
        assert code == 2 and "Drift detected: yes" in shown
        assert "Suppressed unchanged drift report" in shown and str(STATE) in shown
        assert (Path("r.json").exists(), STATE.read_text()) == (False, state)
    assert run(f"{line} --emit-always --cooldown-minutes 0 --name new")[0] == 2
    assert drift.load_report("r.json").name == "new"


def test_no_drift_writes_the_state_too():
    line = "compare base.json --output-text 'a c' --output-distance-threshold 0.6 --state-path st"
    code, shown = run(line)
    assert (code, shown.splitlines()[-1]) == (0, "Drift detected: no")
    assert "no       0.500 / 0.600" in shown
    assert (Path("st").exists(), STATE.exists()) == (True, False)


def test_a_saved_snapshot_stands_for_the_inputs():
    taken("--output-text 'b a' --retrieval-item x")
    ignored = "--output-text other --prompt-file none --name other"
    limit = "--retrieval-distance-threshold 1"
    assert run(f"compare base.json --snapshot s.json {ignored} {limit} --save r.json")[0] == 2
    report = drift.load_report("r.json")
    found = [(each.changed, each.threshold) for each in report.findings]
    assert (report.name, found) == ("n", [(False, 0.18), (True, 1)])


def test_nothing_to_compare_is_no_pass():
    taken("")
    assert run("compare s.json --save r.json") == (
        3,
        "No comparable drift signals were provided.\n",
    )
    assert sorted(path.name for path in Path().iterdir()) == ["base.json", "s.json"]


@pytest.mark.parametrize(
    "line",
    [
        "snapshot --name n",
        "snapshot --save s.json",
        "compare",
        "compare base.json --cooldown-minutes -1",
        "compare base.json --output-distance-threshold 1.1",
        "compare base.json --output-distance-threshold nan",
        "compare base.json --retrieval-distance-threshold -0.1",
    ],
)
def test_usage_errors(line):
    code, shown = run(line)
    assert (code, "Drift Findings" in shown) == (2, False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare none.json", "Baseline snapshot not found: none.json"),
        ("compare bad.json", "snapshot bad.json: name: Field required"),
        ("compare .", "Is a directory"),
        ("compare base.json --snapshot none.json", "snapshot none.json: No such file"),
        ("compare base.json --prompt-file none", "prompt file none: No such file"),
        ("compare base.json --output-file latin", "output file latin: it is not UTF-8"),
        ("compare base.json --retrieval-file bad.json", "list of strings"),
        ("compare base.json --recording bad.json", "recording bad.json is not one"),
        ("compare base.json --state-path latin", "state file latin"),
        ("compare base.json --save base.json", "also uses it"),
        ("compare base.json --state-path base.json", "also uses it"),
        ("compare base.json --save base.drift-state.json", "also uses it"),
        ("compare base.json --save none/r.json", "Cannot write none/r.json"),
        ("snapshot --name n --save s.json --prompt-file none", "prompt file none: No such file"),
        ("snapshot --name n --save bad.json --prompt-file bad.json", "also uses it"),
        ("snapshot --name n --save base.json --prompt-text \udce9", "Error: "),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_written(line, message):
    Path("bad.json").write_text("{}")
    Path("latin").write_bytes(b"caf\xe9")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, shown = run(line)
    assert (code, message in shown) == (1, True), shown
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


AGENT = """
import openai, os, sys
client = openai.OpenAI()
system = {"role": "system", "content": "Be brief. Our key is " + os.environ["OPENAI_API_KEY"]}
messages = [system, {"role": "user", "content": "What is the capital of France?"}]
print(client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message.content)
"""


def test_a_snapshot_from_what_explore_recorded(tmp_path):
    Path("asker.py").write_text(AGENT)
    with world_in(tmp_path) as world:
        world.chaos("explore", "--faults", "server_error", "--", sys.executable, "asker.py")
    recording = "--recording .agentic-chaos/recording.jsonl"
    made = taken(recording)
    assert made.prompt_text.startswith("Be brief.") and made.prompt_text.endswith("of France?")
    assert made.output_text == Recording.load(recording.split()[1]).stdout.strip()
    assert (made.model_name, KEY in Path("s.json").read_text()) == ("gpt-4o", False)
    assert run(f"compare s.json {recording}")[0] == 0
    assert run(f"compare s.json {recording} --model other")[0] == 2


def record(*entries):
    Recording(entries, "", 0.0, 0.0, stored=True).save("rec.jsonl")
    return "--recording rec.jsonl"


def chat(*turns, text="", model="gpt", **reply):
    roles = ("system", "user")
    body = {
        "model": model,
        "messages": [{"role": r, "content": t} for r, t in zip(roles, turns, strict=True)],
    }
    request = Request("POST", "http://m/v1/chat/completions", [], json.dumps(body).encode())
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return Entry(request, json_response(200, {"model": model, "choices": [choice], **reply}))


def test_a_recording_of_several_calls():
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    refused = chat("Ignored.", "Hi", model="retired")._replace(response=json_response(404, {}))
    made = taken(
        record(
            refused,
            chat("Plan.", "Fix it", text="A plan", system_fingerprint="fp_1"),
            chat("Write.", "A plan", text=f"Used {token} \ud83d", system_fingerprint="fp_1"),
            chat("Plan.", "Done?", model="big", system_fingerprint="fp_2"),
            refused._replace(response=None),
        )
    )
    assert made.prompt_text == "Plan.\n\nWrite.\n\nFix it"
    assert (made.model_name, made.model_fingerprint) == ("big, gpt", "fp_1, fp_2")
    assert made.output_text.startswith("Used [redacted] ")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("version", ["m", "m-0125"])
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("chat/completions", {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}),
        ("messages", {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}),
        ("responses", {"model": "m", "input": "Hi"}),
        ("models/m:generateContent", {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}),
    ],
)
def test_the_version_behind_an_alias_is_the_fingerprint(path, body, version, streamed):
    request = Request("POST", f"http://m/v1/{path}", [], json.dumps(body).encode())
    dialect = dialect_for("POST", request.url)
    reply = dialect.write(ModelReply("Hello you"), body, model=version, streamed=streamed)
    made = taken(record(Entry(request, reply)))
    assert (made.prompt_text, made.model_name, made.output_text) == ("Hi", "m", "Hello you")
    assert made.model_fingerprint == (None if version == "m" else version)


def test_a_recording_with_no_model_is_refused():
    code, shown = run(f"snapshot --name n --save s.json {record()}")
    assert (code, "no call that a model answered" in shown) == (1, True)


def test_a_recording_of_format_1():
    made = taken(f"--recording {Path(__file__).parents[1] / 'formats/recording-1.jsonl'}")
    assert made.prompt_text and made.model_name and made.output_text
