"""Small agents and scripted handlers for testing the launcher."""

import sys
import textwrap
from pathlib import Path

from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.steps import Hit, Interrupted, Relay, Respond, Send, Stall

PATIENCE = 60
STALL_SECONDS = 3600

# The handler answers in the service's place, so nothing ever connects to this URL.
CALL = """\
import urllib.error, urllib.request
def call(path, **options):
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:9/{path}", **options).read().decode()
    except urllib.error.HTTPError as error:
        return error.code
async def acall(path, timeout=None):
    import httpx
    async with httpx.AsyncClient(timeout=timeout, verify=False) as client:
        return (await client.get(f"http://127.0.0.1:9/{path}")).status_code
"""


class Scripted:
    """Acts on the last part of a URL: /stall, /limited, /real, /alone; anything else gets "ok"."""

    def __init__(self):
        self.run = None
        self.requests = []
        self.times = []
        self.interruptions = []
        self.bugs = []

    def open(self, request):
        action = request.url.rpartition("/")[2]
        if action == "alone":
            return None
        self.requests.append(request)
        self.times.append(self.run.now())
        return self._exchange(action)

    def _exchange(self, action):
        try:
            if action == "stall":
                yield Hit("stall")
                yield Stall(STALL_SECONDS)
                self.run.stop("hang")
            elif action == "limited":
                yield Hit("rate_limit")
                yield Respond(Response(429, [], b""))
            elif action == "real":
                yield Send()
                yield Relay()
            else:
                yield Respond(Response(200, [], b"ok"))
        except Interrupted as interruption:
            self.interruptions.append(interruption.cause)

    def report_bug(self, description):
        self.bugs.append(description)

    report_uncovered = report_bug


def agent_in(folder: Path, source, *arguments, python=sys.executable, **options):
    """An agent.py that holds `source`, which may import `call` and `acall` from `calls`."""
    (folder / "calls.py").write_text(CALL)
    (folder / "agent.py").write_text(textwrap.dedent(source).lstrip())
    return Agent((str(python), "agent.py", *arguments), cwd=str(folder), **options)


def start(launcher, handler=None, **mode):
    handler = handler or Scripted()
    handler.run = launcher.prepare(Mode(**mode))
    handler.run.start(handler)
    return handler


def finish(launcher, handler=None, **mode):
    handler = start(launcher, handler, **mode)
    ending = handler.run.wait(PATIENCE)
    assert ending is not None, "the agent never ended"
    handler.run.close()
    assert handler.bugs == []
    return ending


def launch(agent, handler=None, **mode):
    with Launcher(agent) as launcher:
        return finish(launcher, handler, **mode)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
