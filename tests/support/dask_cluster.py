"""A real `dask scheduler` and its `dask worker` processes, on loopback."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

from tests.support.waiting import wait_until

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class DaskCluster:
    def __init__(self, folder):
        self.folder = folder
        self._processes = []

    def __enter__(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        return self

    def __exit__(self, *_):
        for process in self._processes:
            self.kill(process)

    def add_workers(self, *environments, nanny=False, core=None):
        """One worker of one thread for each environment. Returns once they have all joined."""
        options = ["--nthreads", "1", "--local-directory", self.folder]
        options += [] if nanny else ["--no-nanny"]
        workers = [
            self._start("worker", self.address, *options, env=env, core=core)
            for env in environments
        ]
        for worker in workers:
            wait_until(lambda: "Registered to" in worker.log.read_text())  # noqa: B023
        return workers

    def kill(self, process):
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _start(self, role, *options, env=None, core=None):
        log = self.folder / f"{role}-{len(self._processes)}.log"
        pinned = [] if core is None else ["taskset", "-c", str(core)]
        with log.open("w") as output:
            process = subprocess.Popen(
                [*pinned, sys.executable, "-m", "dask", role, *map(str, options), *_LOOPBACK],
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        self._processes.append(process)
        return process
