"""The system calls with which a process can change something, and how to stop one on its way."""

import errno
import fcntl
import os
import socket
import struct
from functools import cache
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from agentic_chaos.in_agent.forking import REPLY_DESCRIPTOR
from agentic_chaos.in_agent.sandbox import linux

# Which arguments name a path that the call changes. A pair is a folder's descriptor and a name.
PATHS: dict[str, list[tuple[int, ...]]] = {
    **{
        name: [(0,)]
        for name in (
            *("open", "creat", "truncate", "unlink", "rmdir", "mkdir", "mknod", "chmod", "chown"),
            *("lchown", "utime", "utimes", "setxattr", "lsetxattr", "removexattr", "lremovexattr"),
        )
    },
    **{
        name: [(0, 1)]
        for name in (
            *("openat", "unlinkat", "mkdirat", "mknodat", "fchmodat", "fchownat", "utimensat"),
        )
    },
    "rename": [(0,), (1,)],
    "renameat": [(0, 1), (2, 3)],
    "renameat2": [(0, 1), (2, 3)],
    "link": [(0,), (1,)],
    "linkat": [(0, 1), (2, 3)],
    "symlink": [(1,)],
    "symlinkat": [(1, 2)],
}
SOCKETS = ("connect", "bind", "listen", "sendto", "sendmsg")

_FLAGS_ARGUMENT = {"open": 1, "openat": 2}
# These would get past the rest. Programs do without them, as on an older kernel.
_WITHHELD = (425, 437, 452)  # io_uring_setup, openat2 and fchmodat2, on every architecture
_RECEIVE, _RESPOND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION = struct.Struct("QI4xi12x6Q")
_AT_FDCWD, _PR_SET_DUMPABLE, _PATH_MAX = -100, 4, 4096

Address = tuple[str, int] | str
"""A host and port; or a Unix socket's path, which starts with a NUL if it is abstract."""


class Filter(NamedTuple):
    seccomp: int
    """The number of the system call that installs `code`."""
    code: bytes
    names: dict[int, str]


@cache
def compiled_filter() -> Filter:
    """Raises OSError where there is no libseccomp."""
    try:
        import pyseccomp as seccomp
    except RuntimeError as error:
        raise OSError(str(error)) from error
    rules, native = seccomp.SyscallFilter(seccomp.ALLOW), seccomp.system_arch()
    conditions: dict[str, list[Any]] = {
        "sendto": [seccomp.Arg(4, seccomp.NE, 0)],
        "sendmsg": [seccomp.Arg(0, seccomp.NE, REPLY_DESCRIPTOR)],
    }
    for name, argument in _FLAGS_ARGUMENT.items():
        writing = (os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_TRUNC)
        conditions[name] = [seccomp.Arg(argument, seccomp.MASKED_EQ, bit, bit) for bit in writing]
    names = {seccomp.resolve_syscall(native, name): name for name in (*PATHS, *SOCKETS)}
    for number, name in names.items():
        for condition in [[each] for each in conditions.get(name, ())] or [[]]:
            rules.add_rule(seccomp.NOTIFY, number, *condition)
    for number in _WITHHELD:
        rules.add_rule(seccomp.ERRNO(errno.ENOSYS), number)
    # This would hide a process's memory, and so its calls' arguments, from us.
    rules.add_rule(seccomp.ERRNO(0), "prctl", seccomp.Arg(0, seccomp.EQ, _PR_SET_DUMPABLE))
    with TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return Filter(seccomp.resolve_syscall(native, "seccomp"), file.read(), names)


@cache
def trapped_numbers() -> tuple[int, ...]:
    try:
        return tuple(compiled_filter().names)
    except OSError:
        return ()


class Syscall:
    """One that waits for our answer. Looking into it raises OSError once its process is gone."""

    def __init__(self, listener: int) -> None:
        self._listener = listener
        notification = fcntl.ioctl(listener, _RECEIVE, bytes(_NOTIFICATION.size))
        self._id, thread, number, *self.arguments = _NOTIFICATION.unpack(notification)
        self.name = compiled_filter().names[number]
        self.process = f"/proc/{thread}"

    def answer(self, error: int | None) -> None:
        """None lets it go ahead. With 0 it succeeds, and the kernel does nothing."""
        response = struct.pack("QqiI", self._id, 0, -(error or 0), _CONTINUE * (error is None))
        fcntl.ioctl(self._listener, _RESPOND, response)

    def paths(self) -> list[str]:
        return [self._path(*(self.arguments[n] for n in where)) for where in PATHS[self.name]]

    def address(self) -> Address | None:
        """None for no address, or one that leads only to the kernel."""
        pointer, size = self.arguments[4:6] if self.name == "sendto" else self.arguments[1:3]
        if self.name == "sendmsg":
            pointer, size = struct.unpack("PI", self._read(pointer, struct.calcsize("PI")))
        raw = self._read(pointer, min(size & 0xFFFFFFFF, 128)) if pointer else b""
        family, port = struct.unpack("H", raw[:2].ljust(2))[0], int.from_bytes(raw[2:4], "big")
        if family == socket.AF_INET:
            return socket.inet_ntop(family, raw[4:8]), port
        if family == socket.AF_INET6:
            return socket.inet_ntop(family, raw[8:24]).removeprefix("::ffff:"), port
        if family != socket.AF_UNIX or not raw[2:]:
            return None
        return os.fsdecode(raw[2:]) if raw[2] == 0 else self._absolute(_AT_FDCWD, raw[2:])

    @property
    def socket_inode(self) -> int:
        return os.stat(f"{self.process}/fd/{self.arguments[0]}").st_ino

    @property
    def is_tcp(self) -> bool:
        return b"TCP" in os.getxattr(
            f"{self.process}/fd/{self.arguments[0]}", "system.sockprotoname"
        )

    def borrow_socket(self) -> socket.socket:
        return socket.socket(fileno=linux.copy_descriptor(self.pid(), self.arguments[0]))

    @property
    def program(self) -> str:
        with open(f"/proc/{self.pid()}/comm", errors="replace") as file:
            return file.read().strip()

    def has_variable(self, name: str) -> bool:
        with open(f"{self.process}/environ", "rb") as file:
            return f"\0{name}=".encode() in b"\0" + file.read()

    def pid(self) -> int:
        with open(f"{self.process}/status", "rb") as file:
            return int(file.read().partition(b"\nTgid:")[2].split()[0])

    def _path(self, *words: int) -> str:
        folder = struct.unpack("i", struct.pack("I", words[0] & 0xFFFFFFFF))[0]
        name = self._read(words[-1], _PATH_MAX) if words[-1] else b""
        return self._absolute(folder if len(words) > 1 else _AT_FDCWD, name)

    def _absolute(self, folder: int, name: bytes) -> str:
        path = os.fsdecode(name.partition(b"\0")[0])
        if os.path.isabs(path):
            return path
        base = os.readlink(f"{self.process}/{'cwd' if folder == _AT_FDCWD else f'fd/{folder}'}")
        return os.path.join(base, path) if path else base

    def _read(self, pointer: int, size: int) -> bytes:
        with open(f"{self.process}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, pointer)
