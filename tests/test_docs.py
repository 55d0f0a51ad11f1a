"""Runs the commands in the docs as they are written, with loopback servers for their addresses."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from agentic_chaos import mock
from agentic_chaos.mock import bank
from tests.support.environments import ROOT
from tests.support.raw_server import RawServer, reply
from tests.support.waiting import wait_until

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SERVERS = re.compile(r"(?:agentic-chaos|agentgauntlet) (?:proxy|mock)|dask ")
# Installing is tested in test_install.py, and `make` is what runs this.
ELSEWHERE = ("pip install", "make ")

AGENT = (ROOT / "tests/search/teller.py").read_text()
READER = AGENT.replace('tool("transfer", account="string", amount="integer"),', "")
NODE_AGENT = """
const reply = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", {
  method: "POST",
  body: JSON.stringify({ model: "m", messages: [{ role: "user", content: "Hello" }] }),
  signal: AbortSignal.timeout(500),
});
console.log(await reply.text());
"""

# The agent on each page, and the exit code of each of its commands in turn.
EXPECTED = {
    "README.md": (AGENT, [0, 1]),
    "agentgauntlet.md": (AGENT, [0, 0, 0]),
    "cluster.md": (AGENT, [1]),
    "drift.md": (AGENT, [0, 0, 2, 1, 0, 0]),
    "explore.md": (AGENT, [1, 1, 1, 1, 0, 0]),
    "judges.md": (AGENT, [0]),
    "mock.md": (AGENT, []),
    "node.md": (AGENT, [1]),
    "proxy.md": (AGENT, [0]),
    "reports.md": (AGENT, [0]),
    "run.md": (READER.replace("set(sys.argv[1:])", "{'sound'}"), [0, 3]),
    "sandbox.md": (AGENT, [1]),
    "scripts.md": (AGENT, [0] * 6),
}


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    lines = (re.sub(r"\s+(&\s*)?#.*|\s+&$", "", line) for b in blocks for line in b.splitlines())
    return [line for line in lines if line and not line.startswith(ELSEWHERE)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) == 0


def stop(server):
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda page: page.name)
def test_the_commands_of_a_page(page, tmp_path):
    lines = commands(page)
    if any(" node " in line for line in lines) and not shutil.which("node"):
        pytest.skip("needs Node")
    agent, expected = EXPECTED[page.name]
    (tmp_path / "agent.py").write_text(agent)
    (tmp_path / "reset.sh").touch()
    (tmp_path / "agent.mjs").write_text(NODE_AGENT)
    (tmp_path / "agent.js").write_text(f"(async () => {{{NODE_AGENT}}})().catch(console.log)")
    (tmp_path / ".agentic-chaos").mkdir()
    shutil.copy(ROOT / "tests/formats/explore-1.json", tmp_path / ".agentic-chaos/explore.json")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    port, codes = free_port(), []
    with mock.serve() as model, bank.serve() as teller, ExitStack() as stack:
        collector = stack.enter_context(RawServer(reply(b"")))
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, **model.environment, "BANK_URL": teller.url, "PATH": path}
        shell = {"shell": True, "cwd": tmp_path, "env": environment}
        for line in lines:
            line = re.sub("8888|8000|8786", port, line).replace("https://api.openai.com", model.url)
            line = line.replace("http://localhost:4318", collector.url)
            line = line.replace("run --trials", "run --seed 1 --trials")
            if page.name != "README.md":  # One search with every fault is enough.
                line = line.replace(" explore ", " explore --faults server_error,output_truncated ")
            assert set(re.findall(r"://([\w.]+)", line)) <= {"127.0.0.1"}
            if not SERVERS.match(line):
                codes.append(subprocess.run(line, timeout=300, **shell).returncode)
                continue
            if port not in line:
                line += f" --port {port}"
            if line.startswith("dask"):
                line += " --no-dashboard --dashboard-address 127.0.0.1:0"
            server = subprocess.Popen(line, start_new_session=True, **shell)
            stack.callback(stop, server)
            wait_until(lambda: is_listening(port))
    assert codes == expected


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", page.read_text())
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose)
    targets = [(page.parent / (path or page.name), anchor) for path, anchor in links]
    assert [path for path, _ in targets if not path.exists()] == []
    assert [(path, name) for path, name in targets if name and name not in anchors(path)] == []
