"""Builds one run's namespaces: copy-on-write files and, for a trial, a network of its own."""

import fcntl
import os
import socket
import struct
from contextlib import ExitStack, suppress
from typing import Any

from agentic_chaos.in_agent.forking import Order
from agentic_chaos.in_agent.link import frames
from agentic_chaos.in_agent.sandbox import linux

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def serve_builds(order: Order) -> None:
    """Builds what each plan on the order's socket asks for. A fork for each would cost more."""
    control, home = socket.socket(fileno=order.descriptors[0]), os.open("/proc/self/ns/mnt", 0)
    order.accept([])
    order.reply.close()
    while True:
        plan = frames.receive(control)
        with ExitStack() as opened:
            descriptors: list[int] = []
            try:
                descriptors, outcome = _build(plan, opened)
            except OSError as error:
                outcome = {"error": str(error)}
            linux.join(home)
            socket.send_fds(control, [b"!"], descriptors)
            frames.send(control, outcome)


def _build(plan: dict[str, Any], opened: ExitStack) -> tuple[list[int], dict[str, Any]]:
    """The descriptors: the folder of changes, the namespaces, and any network's sockets."""
    # PostgreSQL finds other servers on its folder by their shared memory, so that is private too.
    linux.unshare(linux.NEW_MOUNTS | linux.NEW_IPC | linux.NEW_NETWORK * bool(plan["ports"]))
    if plan["in_memory"]:
        linux.mount("tmpfs", plan["top"], "tmpfs")
    os.chdir(plan["top"])
    paths = (".", "/proc/self/ns/mnt", "/proc/self/ns/ipc")
    descriptors = [_open(path, opened, os.O_RDONLY) for path in paths]
    covered = _cover(plan["regions"], plan["earlier"], opened)
    if plan["sealed"]:
        linux.set_read_only("/", True)
        for folder in ("/proc", *covered):
            linux.set_read_only(folder, False)
    linux.mount("tmpfs", plan["links"], "tmpfs", options="mode=700")
    for target, source in plan["replaced"].items():
        linux.mount(source, target, flags=linux.BIND)
    for path in plan["hidden"]:
        with suppress(FileNotFoundError):
            linux.mount(os.devnull, path, flags=linux.BIND)
    if plan["ports"]:
        descriptors += _network(plan["ports"], opened)
    return descriptors, {"covered": covered}


def _cover(regions: list[str], earlier: str, opened: ExitStack) -> list[str]:
    """Returns the regions that took an overlay. Layers go by descriptor: a mount may hide them."""
    layers = [filter(os.path.isdir, (earlier + region, region)) for region in regions]
    lowers = [[_open(path, opened) for path in paths] for paths in layers]
    covered = []
    for number, (region, lower) in enumerate(zip(regions, lowers, strict=True)):
        with suppress(OSError, IndexError):
            upper, real = f"upper{region}", os.fstat(lower[-1])
            os.makedirs(upper)
            os.mkdir(f"work{number}")
            os.chmod(upper, real.st_mode)
            with suppress(OSError):
                os.chown(upper, real.st_uid, real.st_gid)
            top, *below = (f"/proc/self/fd/{each}" for each in (_open(upper, opened), *lower))
            options = f"lowerdir={':'.join(below)},upperdir={top},workdir=work{number}"
            linux.mount("overlay", region, "overlay", options=options + ",userxattr,volatile")
            covered.append(region)
    return covered


def _network(ports: list[int], opened: ExitStack) -> list[int]:
    names = opened.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    fcntl.ioctl(names, _SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", _IFF_UP))
    names.bind(("127.0.0.1", 53))
    listeners = (socket.create_server(("127.0.0.1", port), backlog=4096) for port in ports)
    sockets = [names, *map(opened.enter_context, listeners)]
    return [_open("/proc/self/ns/net", opened, os.O_RDONLY), *(each.fileno() for each in sockets)]


def _open(path: str, opened: ExitStack, flags: int = os.O_PATH) -> int:
    descriptor = os.open(path, flags)
    opened.callback(os.close, descriptor)
    return descriptor
