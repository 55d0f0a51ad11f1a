"""A trial of an agent behind FastAPI and uvicorn, beside one of the same agent as a script."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from agentic_chaos import mock
from benchmarks.harness import show
from tests.shapes.helpers import free_port
from tests.support.environments import ROOT
from tests.support.running import CHAOS

# The service's own handler and turns, with no server, no client and no HTTP between them.
SCRIPT = """
import asyncio
from fixed_app import chat

async def main():
    for text in ("Where is order 1042?", "And when will it arrive?"):
        answer = await chat("alice", {"text": text})
        print("".join([piece async for piece in answer.body_iterator]))

asyncio.run(main())
"""


def trial_seconds(folder, environment, words):
    explore = [*CHAOS, "explore", "--jobs", "1", *words]
    subprocess.run(explore, env=environment, cwd=folder, input=b"", capture_output=True)
    result = json.loads(Path(folder, ".agentic-chaos/explore.json").read_text())
    if result["verdict"] != "passed":
        sys.exit(result["reason"])
    return result["trial_seconds"] / result["trials"]


def main(arguments):
    python, port = sys.executable, str(free_port())
    service = f"{python} -m uvicorn fixed_app:app --port {port}"
    shapes = {
        "A script": ["--", python, "script.py"],
        "TestClient": ["--", python, "in_process.py", "fixed_app"],
        "--serve": ["--serve", service, "--", python, "client.py", port],
    }
    with mock.serve() as model, tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples/shapes", folder, dirs_exist_ok=True)
        Path(folder, "script.py").write_text(SCRIPT)
        environment = {**os.environ, **model.environment}
        rounds = [
            [trial_seconds(folder, environment, words) for words in shapes.values()]
            for _ in range(1 if "--quick" in arguments else 5)
        ]
    # Whatever else the machine does can only add time.
    costs = [min(column) for column in zip(*rounds, strict=True)]
    rows = [
        (name, f"{cost * 1000:.0f} ms", f"{cost / costs[0]:.2f}x", "2x" * (name == "--serve"))
        for name, cost in zip(shapes, costs, strict=True)
    ]
    show("serve", ("The agent as", "One trial, --jobs 1", "Ratio", "At most"), rows)


if __name__ == "__main__":
    main(sys.argv[1:])
