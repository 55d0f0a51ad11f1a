"""A whole default search, in plain starts of the same agent against a model that answers at once.

`python -m benchmarks.starts [--quick] [CALLS ...]`. With CALLS, only the SDK loop, at those sizes.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from agentic_chaos import mock
from agentic_chaos.mock import bank
from benchmarks.harness import show
from tests.support.frameworks import FRAMEWORKS

EXPLORE = [sys.executable, "-m", "agentic_chaos.cli.main", "explore", "--"]
SDK_LOOP = [sys.executable, str(Path(__file__).with_name("sdk_loop.py"))]
HEADER = ("Agent", "Calls", "One start", "Trials", "Search", "In starts", "First finding", "Memory")


def script_of(calls):
    pages = range(calls // 2 - 1)
    reads = [{"tool": "get_balance", "arguments": {"account": "A1", "page": n}} for n in pages]
    return [*reads, {"tool": "transfer", "arguments": {"account": "A1", "amount": 100}}, "Done."]


def start(command, **where):
    began = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True, **where)
    return time.perf_counter() - began


def search(command, **where):
    """The seconds to its first finding and to its end, and the peak memory of our process."""
    began = time.perf_counter()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*EXPLORE, *command], **pipes, **where) as process:
        found = [time.perf_counter() for line in process.stderr if line.startswith(b"Found")]
        usage = os.wait4(process.pid, 0)[2]
    return found[0] - began, time.perf_counter() - began, usage.ru_maxrss // 1024


def measure(calls):
    """With no `calls`, LangGraph."""
    with (
        mock.serve(calls and script_of(calls), keep_requests=False) as model,
        bank.serve() as teller,
        tempfile.TemporaryDirectory() as folder,
    ):
        langgraph = FRAMEWORKS["langgraph"]
        command = SDK_LOOP if calls else langgraph.command()
        where = {"env": langgraph.variables(model.url, teller.url), "cwd": folder}
        once = median(start(command, **where) for _ in range(3))
        first, whole, megabytes = search(command, **where)
        result = json.loads(Path(folder, ".agentic-chaos/explore.json").read_text())
    return (
        "An OpenAI SDK loop" if calls else langgraph.title,
        len(result["calls"]),
        f"{once:.2f} s",
        result["trials"],
        f"{whole:.1f} s",
        f"{whole / once:.1f}",
        f"{first / once:.1f} starts",
        f"{megabytes} MB",
    )


def main(arguments):
    sizes = [int(word) for word in arguments if word != "--quick"]
    usual = [41] if "--quick" in arguments else [None, 41, 201]
    show("A whole search", HEADER, [measure(calls) for calls in sizes or usual])


if __name__ == "__main__":
    main(sys.argv[1:])
