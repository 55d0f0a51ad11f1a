"""What a process and its descendants are doing, seen from outside."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

from agentic_chaos.process.inside import Address
from agentic_chaos.process.processes import LINUX, family_of
from agentic_chaos.process.sandbox.listeners import tcp_listeners, unix_listeners

GLANCE_SECONDS = 0.001

if LINUX:
    from agentic_chaos.process.sandbox.syscalls import trapped_numbers

    family = family_of

    def own_pid(pid: int) -> int:
        """As it knows itself, which differs in a namespace. 0 if it is gone."""
        with suppress(OSError), open(f"/proc/{pid}/status") as file:
            return int(next((row for row in file if row.startswith("NSpid")), str(pid)).split()[-1])
        return 0

    def is_alive(pid: int) -> bool:
        return bool(set(_states(pid)) - set("ZX"))

    def is_working(pid: int) -> bool:
        return bool(set(_states(pid)) & set("RD")) or _awaits_the_sandbox(pid)

    def listening(pid: int) -> set[Address | str]:
        """Where it and its descendants listen. A Unix socket has a path."""
        held = set()
        for member in family(pid):
            with suppress(OSError):
                for entry in list(os.scandir(f"/proc/{member}/fd")):
                    with suppress(OSError):
                        held.add(os.readlink(entry))
        with suppress(OSError):
            for table in (tcp_listeners, unix_listeners):
                if found := {at for at, n in table(f"/proc/{pid}") if f"socket:[{n}]" in held}:
                    return {*found}
        return set()

    def _awaits_the_sandbox(pid: int) -> bool:
        """A thread sleeps until its trapped call has been answered, and then runs on."""
        busy = {"running", *map(str, trapped_numbers())}
        with suppress(OSError):
            for task in os.listdir(f"/proc/{pid}/task"):
                with suppress(OSError), open(f"/proc/{pid}/task/{task}/syscall") as file:
                    if file.read().partition(" ")[0].strip() in busy:
                        return True
        return False

    def _states(pid: int) -> str:
        """One letter for each thread."""
        states = ""
        with suppress(OSError):
            for task in os.listdir(f"/proc/{pid}/task"):
                with suppress(OSError, IndexError), open(f"/proc/{pid}/task/{task}/stat") as file:
                    states += file.read().rpartition(") ")[2][0]
        return states

else:
    import psutil

    def family(pid: int) -> list[int]:
        with suppress(psutil.Error):
            return [pid, *(each.pid for each in psutil.Process(pid).children(recursive=True))]
        return [pid]

    def own_pid(pid: int) -> int:
        return pid

    def is_alive(pid: int) -> bool:
        with suppress(psutil.Error):
            return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
        return False

    def is_working(pid: int) -> bool:
        with suppress(psutil.Error):
            return bool(psutil.Process(pid).cpu_percent(0.01) > 10)
        return False

    def listening(pid: int) -> set[Address | str]:
        found: set[Address | str] = set()
        for member in family(pid):
            with suppress(psutil.Error):
                sockets = psutil.Process(member).net_connections("tcp")
                found |= {(*each.laddr,) for each in sockets if each.status == psutil.CONN_LISTEN}
        return found


def is_family_working(pid: int) -> bool:
    # Work passes between threads and processes, so one look could miss it.
    return any(is_working(member) for _ in range(2) for member in family(pid))


def await_rest(pid: int, seconds: float, is_busy: Callable[[], bool] = bool) -> bool:
    """Wait up to `seconds` for it and its descendants to be idle, and no longer `is_busy`.

    False if the time ran out.
    """
    deadline = time.monotonic() + seconds
    while (is_busy() or is_family_working(pid)) and is_alive(pid) and time.monotonic() < deadline:
        time.sleep(GLANCE_SECONDS)
    return time.monotonic() < deadline
