"""`agentic-chaos mcp`, line by line."""

import json
import signal
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.intercept.mcp.command import server_name
from agentic_chaos.intercept.mcp.upstream import Lines
from tests.support.running import CHAOS

# Answers each request with its own bytes, and echoes any other line.
ECHO = """
import json, sys
print("a banner", flush=True)
print("a warning", file=sys.stderr)
for line in sys.stdin.buffer:
    if b'"id"' in line:
        answer = {"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": {"got": line.decode()}}
        line = json.dumps(answer).encode() + b"\\n"
    sys.stdout.buffer.write(line)
    sys.stdout.flush()
sys.exit(int(sys.argv[1]))
"""


def call(number, **arguments):
    params = {"name": "echo", "arguments": arguments}
    request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
    return json.dumps(request, ensure_ascii=False).encode() + b"\r\n"


def wrapper(*options, exit_code=0):
    return [*CHAOS, "mcp", *map(str, options), "--", sys.executable, "-c", ECHO, str(exit_code)]


def run(command, *lines):
    return subprocess.run(command, input=b"".join(lines), capture_output=True, timeout=60)


def test_untouched_lines_pass_byte_for_byte_and_in_order():
    lines = [
        b"not json \xff\n",
        call(1, text="h\u00e9\u2028" * 100_000),
        b'{"jsonrpc":"2.0",  "method":"notifications/initialized"}\n',
        call("two"),
        b"no newline",
    ]
    direct = run([sys.executable, "-c", ECHO, "7"], *lines)
    wrapped = run(wrapper("--at", "9:stall", exit_code=7), *lines)
    assert wrapped.stdout == direct.stdout
    assert wrapped.returncode == 7
    assert b"a warning" in wrapped.stderr
    assert b"2 calls seen, 0 faults fired" in wrapped.stderr


def test_a_stall_ends_when_the_client_leaves_and_the_report_is_saved(tmp_path):
    report = tmp_path / "report.json"
    done = run(wrapper("--at", "0:stall", "--name", "Echo", "--save", report), call(1), call(2))
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()[1:]] == [2]
    assert done.returncode == 0
    assert [each["url"] for each in json.loads(report.read_text())["calls"]] == ["stdio://echo"] * 2


def test_a_batch_is_one_write(tmp_path):
    answers = b'[{"id": 2, "result": {}}, {"id": 1, "result": {}}]\n'
    server = [sys.executable, "-c", f"input(); print({answers.decode()!r}, end='')"]
    command = [*CHAOS, "mcp", "--at", "9:stall", "--save", tmp_path / "report.json", "--", *server]
    assert run(command, b"[%s,%s]\n" % (call(1).strip(), call(2).strip())).stdout == answers
    (logged,) = json.loads((tmp_path / "report.json").read_text())["calls"]
    assert (logged["write"], logged["landed"]) == (True, True)


@pytest.mark.parametrize(("fault", "exit_code"), [("connection_drop", 1), ("stall", 0)])
def test_it_ends_with_its_input_still_open(fault, exit_code):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(wrapper("--at", f"0:{fault}"), bufsize=0, **pipes) as process:
        assert process.stdout.readline() == b"a banner\n"
        process.stdin.write(call(1) + b"heard\n")
        if fault == "stall":
            assert process.stdout.readline() == b"heard\n"
            process.send_signal(signal.SIGTERM)
        assert process.stdout.read() == b""
        assert process.wait(30) == exit_code
        assert b"1 call seen, 1 fault fired" in process.stderr.read()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "No server to run"),
        (["--", "no-such-mcp-server"], "Cannot start no-such-mcp-server"),
        (["--name", "a/b", "--", sys.executable], "--name takes"),
        (["--inject", "stal", "--", sys.executable], "Did you mean 'stall'"),
    ],
)
def test_wrong_usage_is_one_line_on_stderr(arguments, cause):
    done = run([*CHAOS, "mcp", *arguments])
    assert (done.returncode, done.stdout) == (2, b"")
    assert cause in done.stderr.decode()
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/opt/venv/bin/python3.12 -u /srv/Bank.py --token secret", "bank"),
        ("python -m mcp_server_time", "mcp_server_time"),
        ("npx -y @modelcontextprotocol/server-filesystem@1.2 /data", "server-filesystem"),
        ("uv --directory /srv/app run weather.py", "weather"),
        ("uvx mcp-server-git==2.0", "mcp-server-git"),
        ("docker run -i --rm -e GITHUB_TOKEN ghcr.io/github/github-mcp:latest", "github-mcp"),
        ("agentic-chaos mcp --inject stall -- node dist/index.js", "index"),
        ("shop mcp -- --verbose", "shop"),
        ("python -c print(1)", "server"),
    ],
)
def test_server_names(command, name):
    assert server_name(command.split()) == name


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.lists(st.sampled_from([b"\n", b"\r", b"a"]), min_size=1).map(b"".join)))
def test_lines_are_the_same_at_every_split(chunks):
    split, whole = Lines(), Lines()
    lines = [line for chunk in [*chunks, b""] for line in split.feed(chunk)]
    assert lines == whole.feed(b"".join(chunks)) + whole.feed(b"")
    assert b"".join(lines) == b"".join(chunks)


def test_the_next_attempt_at_a_write_that_it_spoilt_never_reaches_the_server():
    command = wrapper("--at", "0:truncated_json")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as server:
        lines = [server.stdout.readline()]
        for number in (1, 2, 3):
            server.stdin.write(call(number, amount=5))
            server.stdin.flush()
            lines.append(server.stdout.readline())
        _, said = server.communicate(timeout=60)

    answers = list(map(json.loads, lines[2:]))
    assert [(a["id"], json.loads(a["result"]["got"])["id"]) for a in answers] == [(2, 1), (3, 3)]
    assert said.count(b"was not sent") == 1
