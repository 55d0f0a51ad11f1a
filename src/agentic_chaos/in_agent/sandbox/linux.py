"""The system calls that some builds of Python lack."""

import ctypes
import os
from typing import Any

NEW_MOUNTS, NEW_IPC, NEW_USERS = 0x20000, 0x8000000, 0x10000000
NEW_PIDS, NEW_NETWORK = 0x20000000, 0x40000000
BIND, RECURSIVE, PRIVATE = 0x1000, 0x4000, 0x40000
NO_PROGRAMS = 0xE
"""MS_NOSUID, MS_NODEV and MS_NOEXEC."""

_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
_PIDFD_OPEN, _PIDFD_GETFD, _MOUNT_SETATTR = 434, 438, 442  # The same on every architecture.
_CAPBSET_DROP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS, _CAP_AMBIENT = 24, 36, 38, 47
_SYS_CHROOT, _SYS_ADMIN = 18, 21
_SET_MODE_FILTER, _SPEC_ALLOW, _NEW_LISTENER = 1, 4, 8

_libc = ctypes.CDLL(None, use_errno=True)


class _Program(ctypes.Structure):
    _fields_ = (("instructions", ctypes.c_ushort), ("code", ctypes.c_char_p))


def _call(name: str, *arguments: Any) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_libc, name)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def unshare(flags: int) -> None:
    _call("unshare", flags)


def join(namespace: int) -> None:
    _call("setns", namespace, 0)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())


def set_read_only(path: str, read_only: bool) -> None:
    """Setting it covers every mount below `path` too."""
    change = (ctypes.c_uint64 * 4)(read_only, not read_only, 0, 0)
    flags = _AT_RECURSIVE * read_only
    _call("syscall", _MOUNT_SETATTR, _AT_FDCWD, os.fsencode(path), flags, change, 32)


def adopt_orphans() -> None:
    _call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def copy_descriptor(pid: int, descriptor: int) -> int:
    process = _call("syscall", _PIDFD_OPEN, pid, 0)
    try:
        return _call("syscall", _PIDFD_GETFD, process, descriptor, 0)
    finally:
        os.close(process)


def install_filter(seccomp: int, code: bytes) -> int:
    """`seccomp` is that system call's number. Returns a descriptor that hears of trapped calls."""
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    program = ctypes.byref(_Program(len(code) // 8, code))
    return _call("syscall", seccomp, _SET_MODE_FILTER, _NEW_LISTENER | _SPEC_ALLOW, program)


def keep_the_right_to_join() -> None:
    """Lets the next program join namespaces, though it is not root's."""
    header, sets = _capabilities()
    sets[2] = sets[0]
    _call("capset", header, sets)
    for capability in (_SYS_CHROOT, _SYS_ADMIN):
        _call("prctl", _CAP_AMBIENT, 2, capability, 0, 0)


def drop_capabilities() -> None:
    """Root keeps all but the right to mount, with which it could take the sandbox off."""
    _call("prctl", _CAPBSET_DROP, _SYS_ADMIN, 0, 0, 0)
    header, sets = _capabilities()
    low, high = (0, 0) if os.getuid() else (sets[1] & ~(1 << _SYS_ADMIN), sets[4])
    sets[:] = low, low, 0, high, high, 0
    _call("capset", header, sets)


def _capabilities() -> tuple[Any, Any]:
    """The sets are effective, permitted and inheritable: their low words, then their high ones."""
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    _call("capget", header, sets)
    return header, sets
