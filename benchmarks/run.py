"""What `run` adds to the wall time of an agent that does next to nothing, as installed."""

import os
import statistics
import subprocess
import sys
import time

from agentic_chaos.mock import bank
from benchmarks.harness import environment, show
from tests.support.environments import ROOT

AGENT = """
import sys, urllib.error, urllib.request
try:
    urllib.request.urlopen(sys.argv[1])
except urllib.error.HTTPError:
    urllib.request.urlopen(sys.argv[1])
"""


def installed():
    """An installation has its bytecode compiled, which a checkout may not."""
    python = environment("run", str(ROOT))
    install = ["pip", "install", "--compile-bytecode", "--reinstall", "--no-deps", "-p", python]
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *install, ROOT], check=True)
    return python


def timed(command):
    """Wall and processor milliseconds."""
    before, started = os.times(), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    wall, after = time.perf_counter() - started, os.times()
    return 1000 * wall, 1000 * (sum(after[2:4]) - sum(before[2:4]))


def main():
    rounds = 7 if "--quick" in sys.argv else 40
    python = installed()
    with bank.serve() as service:
        agent = [python, "-c", AGENT, f"{service.url}/balance?account=A1"]
        run = [python.with_name("agentic-chaos"), "run", "--at", "0:server_error", "--", *agent]
        samples = [(*timed(agent), *timed(run)) for _ in range(rounds)]
    alone, alone_cpu, under, under_cpu = map(statistics.median, zip(*samples, strict=True))
    show(
        f"`run` around an agent that retries one call (median of {rounds})",
        ("ms", "agent alone", "under run", "added"),
        [
            ("wall", f"{alone:.0f}", f"{under:.0f}", f"{under - alone:.0f}"),
            (
                "processor",
                f"{alone_cpu:.0f}",
                f"{under_cpu:.0f}",
                f"{under_cpu - alone_cpu:.0f}",
            ),
        ],
    )


if __name__ == "__main__":
    main()
