"""The processes that the proxy benchmarks start. Each listens on loopback only."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Server(NamedTuple):
    url: str
    pid: int

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / 100

    def megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(command: Sequence[object], port: int, cwd: Path = ROOT) -> Iterator[Server]:
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([*map(str, command)], cwd=cwd, stdout=quiet, stderr=quiet)
    try:
        while not _listens(port):
            if process.poll() is not None:
                raise SystemExit(f"{command} ended with code {process.returncode}.")
            time.sleep(0.05)
        yield Server(f"http://127.0.0.1:{port}", process.pid)
    finally:
        process.terminate()
        process.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def upstream():
    port = free_port()
    return running([sys.executable, "-m", "benchmarks.upstream", port], port)


def our_proxy(upstream_url: str, *options: str):
    port = free_port()
    command = [sys.executable, "-m", "agentic_chaos.cli.main", "proxy", "--upstream", upstream_url]
    return running([*command, "--port", port, *(options or ("--probability", "0"))], port)
