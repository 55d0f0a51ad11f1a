"""Lets a process whose environment was stripped, as MCP clients do, find the run it is under."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def published(pid: int, address: str) -> Iterator[None]:
    """Meanwhile, descendants of `pid` can learn `address`. Other users cannot."""
    path = None
    with suppress(OSError):
        path = publish(pid, address)
    try:
        yield
    finally:
        with suppress(OSError):
            os.remove(path or "")


def publish(pid: int, address: str) -> str:
    path = os.path.join(folder(), str(pid))
    with open(path, "w") as file:
        file.write(address)
    return path


def ancestors_addresses() -> Iterator[str]:
    """Nearest first. A launcher that was killed may have left a stale one."""
    pid = os.getppid()
    while pid > 1:
        with suppress(OSError), open(os.path.join(folder(), str(pid))) as file:
            yield file.read()
        pid = _parent_of(pid)


def folder() -> str:
    if not hasattr(os, "getuid"):
        raise OSError("there are no private folders to rely on")
    path = f"/tmp/agentic-chaos-{os.getuid()}"  # TMPDIR is stripped too.
    os.makedirs(path, mode=0o700, exist_ok=True)
    status = os.lstat(path)
    if status.st_uid != os.getuid() or status.st_mode != stat.S_IFDIR | 0o700:
        raise PermissionError(f"{path} is not private")
    return path


def _parent_of(pid: int) -> int:
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[1])
    import subprocess

    with suppress(OSError, ValueError):
        return int(
            subprocess.run(["ps", "-o", "ppid=", "-p", str(pid)], capture_output=True).stdout
        )
    return 0
