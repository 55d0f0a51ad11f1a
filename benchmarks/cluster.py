"""A long search on two workers against one, and what each trial costs to coordinate.

Each worker is pinned to a core. With only two cores, the second worker has to share them with the
scheduler and the coordinator.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import agentic_chaos
from agentic_chaos import mock
from agentic_chaos.process.processes import cpu_seconds
from agentic_chaos.trials.observer import Observer
from benchmarks.harness import show
from tests.support.dask_cluster import DaskCluster

TARGET = 1.7
IDLE_SECONDS = 4
AGENT = """
from openai import OpenAI
client, messages = OpenAI(), []
for step in range(12):
    messages.append({"role": "user", "content": f"Take step {step} of the plan."})
    reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages)
    messages.append({"role": "assistant", "content": reply.choices[0].message.content})
print(messages[-1]["content"])
"""


class Meter(Observer):
    """Processor seconds over the first phase, which is the one that `trial_seconds` times."""

    def __init__(self, scheduler, worker):
        self._pids = scheduler.pid, worker.pid
        self._left = None

    def phase(self, name, trials):
        if self._left is None:
            self._left, self._before = trials, self._read()

    def ended(self, *, failed):
        self._left -= 1
        if self._left == 0:
            self.spent = [now - then for now, then in zip(self._read(), self._before, strict=True)]

    def _read(self):
        return time.process_time(), *map(cpu_seconds, self._pids)


def idle_share(process):
    """A scheduler uses some processor time with no work at all, which is no cost of a trial."""
    before = cpu_seconds(process.pid)
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(process.pid) - before) / IDLE_SECONDS


def main():
    limit = 60 if "--quick" in sys.argv else None
    rows, seconds = [], []
    with tempfile.TemporaryDirectory() as name, mock.serve() as model:
        folder = Path(name)
        os.environ.update(model.environment)
        with DaskCluster(folder) as cluster:
            for count, core in enumerate(sorted(os.sched_getaffinity(0))[:2], 1):
                [worker] = cluster.add_workers(os.environ, core=core)
                meter, idle = Meter(cluster.scheduler, worker), idle_share(cluster.scheduler)
                found = agentic_chaos.explore(
                    [sys.executable, "-c", AGENT],
                    cluster=cluster.address,
                    max_trials=limit,
                    exhaustive=True,
                    offline=True,
                    out=folder / "out",
                    observer=meter,
                )
                meter.spent[1] = max(0, meter.spent[1] - idle * found.trial_seconds)
                ours, scheduler, working = (1000 * each / found.trials for each in meter.spent)
                seconds.append(found.trial_seconds)
                rows.append(
                    (
                        count,
                        found.trials,
                        f"{found.trial_seconds:.1f}",
                        f"{seconds[0] / seconds[-1]:.2f}x",
                        f">= {TARGET}x" if count == 2 else "",
                        *(f"{cost:.1f}" for cost in (ours, scheduler, working * count)),
                        int(working * count / max(ours, scheduler)),
                    )
                )
    costs = (f"{who} CPU ms/trial" for who in ("coordinator", "scheduler", "worker"))
    header = ("workers", "trials", "seconds", "speed", "target", *costs, "workers it can feed")
    show("A search on a cluster", header, rows)


if __name__ == "__main__":
    main()
