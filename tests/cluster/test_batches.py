"""The pool by itself, on workers inside this process."""

import sys
import time
from contextlib import contextmanager

import pytest

from agentic_chaos.process.agent import Agent
from agentic_chaos.trials.cluster.connecting import connect

distributed = pytest.importorskip("distributed")

SLOW = range(40, 46)
ran = []


@contextmanager
def doubling(agent, ask):
    def work(job, on_idle):
        ran.append(job)
        if job in SLOW:
            on_idle()
            time.sleep(0.3)
            return ask("double", job)
        return 2 * job

    yield work


@pytest.mark.parametrize("lend", [True, False])
def test_every_job_runs_once_though_slow_ones_cut_batches_short(lend, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    ran.clear()
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=False, **options
        ) as local,
        connect(local.scheduler_address, Agent((sys.executable,)), print) as cluster,
        cluster.pool(doubling, {"double": lambda n: 2 * n}, None, lend=lend) as pool,
    ):
        assert sorted(pool.run(range(300))) == list(range(0, 600, 2))
    assert sorted(ran) == list(range(300))
