"""One explore trial beside starting the agent once, and the whole search from end to end."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from agentic_chaos import mock
from agentic_chaos.mock import bank
from benchmarks.harness import show
from tests.support.frameworks import PYTHON_LIBRARIES


def timed(command, environment, folder):
    began = time.perf_counter()
    subprocess.run(command, env=environment, cwd=folder, capture_output=True)
    return time.perf_counter() - began


def measure(framework):
    with mock.serve() as model, bank.serve() as teller, tempfile.TemporaryDirectory() as folder:
        command, environment = framework.command(), framework.variables(model.url, teller.url)
        cold = median(timed(command, environment, folder) for _ in range(5))
        explore = [sys.executable, "-m", "agentic_chaos.cli.main", "explore"]
        timed([*explore, "--jobs", "1", "--", *command], environment, folder)
        result = json.loads(Path(folder, ".agentic-chaos/explore.json").read_text())
        whole = timed([*explore, "--", *command], environment, folder)
    if not result["trials"]:
        sys.exit(f"{framework.title}: {result['reason']}")
    trial = result["trial_seconds"] / result["trials"]
    return (
        framework.title,
        f"{cold:.2f} s",
        result["trials"],
        f"{trial * 1000:.0f} ms",
        f"{cold / trial:.0f}x",
        "25x" if framework.name == "langgraph" else "",
        f"{whole:.0f} s",
    )


def main(arguments):
    names = [word for word in arguments if word != "--quick"]
    if "--quick" in arguments and not names:
        names = ["langgraph"]
    rows = [measure(each) for each in PYTHON_LIBRARIES if not names or each.name in names]
    header = (
        "Agent",
        "One start",
        "Trials",
        "One, --jobs 1",
        "Ratio",
        "Target",
        "End to end",
    )
    show("explore", header, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
