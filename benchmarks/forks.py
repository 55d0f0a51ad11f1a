"""What a forked trial costs beside starting the agent once, for each Python framework.

The trial's calls are answered from memory, so this measures the launcher and nothing of the search.
"""

import os
import subprocess
import sys
import time
from statistics import median
from unittest.mock import patch

from agentic_chaos import mock
from agentic_chaos.mock.provider import Provider
from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.steps import Respond
from benchmarks.harness import show
from tests.support.frameworks import PYTHON_LIBRARIES
from tests.support.raw_server import RawServer, reply

BANK_REPLY = b'{"balance": 500}'
TRIAL = Mode(virtual_time=True, sandbox="trial", fork=True)


class Answers:
    def __init__(self, bank_url):
        self._bank_url = bank_url
        self._provider = Provider()

    def open(self, request):
        if request.url.startswith(self._bank_url):
            yield Respond(Response(200, [], BANK_REPLY))
        else:
            yield Respond(self._provider.respond(request))

    def report_bug(self, description):
        print(description, file=sys.stderr)

    report_uncovered = report_bug


def run_once(launcher, mode, answers):
    run = launcher.prepare(mode)
    run.start(answers)
    ending = run.wait()
    run.close()
    if ending.exit_code or ending.effects:
        sys.exit(f"{launcher.agent.command} went wrong: {ending.effects}\n{ending.stderr}")
    return ending


def seconds(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def measure(framework, model_url, bank_url, repeats):
    command, answers = framework.command(), Answers(bank_url)
    with (
        patch.dict(os.environ, framework.variables(model_url, bank_url)),
        Launcher(Agent(tuple(command))) as launcher,
    ):
        clean = run_once(launcher, Mode(sandbox="real", profile=True), answers)
        if obstacle := launcher.warm(clean):
            return framework.title, obstacle, "", "", ""
        colds, trials = [], []
        for _ in range(repeats):  # In turns, so that other load on the machine weighs on both.
            colds.append(seconds(subprocess.run, command, check=True, capture_output=True))
            trials += [seconds(run_once, launcher, TRIAL, answers) for _ in range(10)]
    cold, trial = median(colds), median(trials)
    target = "25x" if framework.name == "langgraph" else ""
    return framework.title, f"{trial:.3f} s", f"{cold:.2f} s", f"{cold / trial:.0f}x", target


def main(arguments):
    quick = "--quick" in arguments
    names = [word for word in arguments if word != "--quick"] or (["langgraph"] if quick else [])
    chosen = [each for each in PYTHON_LIBRARIES if not names or each.name in names]
    with mock.serve() as model, RawServer(reply(BANK_REPLY)) as bank:
        rows = [measure(each, model.url, bank.url, 1 if quick else 3) for each in chosen]
    show("A forked trial", ("Agent", "Ours", "One cold start", "Ratio", "Target"), rows)


if __name__ == "__main__":
    main(sys.argv[1:])
