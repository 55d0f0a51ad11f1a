"""Finding, measuring and ending a process and all that it started."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Protocol

POSIX = hasattr(os, "killpg") and hasattr(signal, "SIGKILL")
LINUX = POSIX and sys.platform == "linux"

# Each line of input lists the processes in its care. The input ends when we do, however we do.
_REAPER = """
end() { for child in $(pgrep -P "$1"); do end "$child"; done; kill -9 "-$1"; kill -9 "$1"; }
while read -r line; do pids=$line; done
for pid in $pids; do end "$pid"; done
"""


class Process(Protocol):
    @property
    def pid(self) -> int: ...

    def wait(self) -> int: ...


class Reaper:
    """A small shell that outlives us, to end the processes that we could not."""

    def __init__(self) -> None:
        self._pids: set[int] = set()
        self._lock = threading.Lock()
        self._shell = None
        if POSIX:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _REAPER],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def watch(self, pid: int) -> None:
        self._pids.add(pid)
        self._update()

    def release(self, pid: int) -> None:
        self._pids.discard(pid)
        self._update()

    def close(self) -> None:
        with self._lock:
            shell, self._shell = self._shell, None
        if shell:
            shell.communicate()

    def _update(self) -> None:
        with self._lock, suppress(BrokenPipeError):
            if self._shell and self._shell.stdin:
                self._shell.stdin.write(" ".join(map(str, self._pids.copy())).encode() + b"\n")


def in_shell(command: str) -> tuple[str, ...]:
    return ("/bin/sh", "-c", command) if POSIX else ("cmd", "/c", command)


def kill_tree(pid: int) -> None:
    """Kill a live process, its group, and those of its descendants that have left the group."""
    for member in family_of(pid):
        kill_group(member)
        with suppress(OSError):
            os.kill(member, signal.SIGKILL if POSIX else signal.SIGTERM)


def kill_group(leader: int) -> None:
    if POSIX:
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)


def cpu_seconds(pid: int) -> float:
    """The processor time of a process and its descendants, or 0 where there is no /proc."""
    seconds = 0.0
    for member in family_of(pid):
        with suppress(OSError), open(f"/proc/{member}/stat", "rb") as file:
            own_and_reaped = file.read().rpartition(b")")[2].split()[11:15]
            seconds += sum(map(int, own_and_reaped)) / os.sysconf("SC_CLK_TCK")
    return seconds


def family_of(pid: int) -> list[int]:
    family = [pid]
    for member in family:
        with suppress(OSError):
            for task in os.listdir(f"/proc/{member}/task"):
                with open(f"/proc/{member}/task/{task}/children") as file:
                    family += map(int, file.read().split())
    return family
