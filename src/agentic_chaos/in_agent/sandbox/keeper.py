"""The small process that builds each run's sandbox, and starts programs in it.

At the private level it is the first process of a namespace, so all the others die with it.
"""

import os
import signal
import socket
import sys

from agentic_chaos.in_agent.forking import REPLY_DESCRIPTOR, Order, fork_on_request
from agentic_chaos.in_agent.link import frames
from agentic_chaos.in_agent.sandbox import linux
from agentic_chaos.in_agent.sandbox.building import serve_builds
from agentic_chaos.in_agent.sandbox.entering import enter

INHERITED_DESCRIPTOR = REPLY_DESCRIPTOR + 1


def main() -> None:
    """The arguments are the control socket and, at the private level, a folder for a tmpfs."""
    control = socket.socket(fileno=int(sys.argv[1]))
    try:
        _leave_the_host(control, sys.argv[2]) if sys.argv[2:] else linux.adopt_orphans()
    except OSError as error:
        frames.send(control, error.args)
        return
    frames.send(control, None)
    order = fork_on_request(control)
    try:
        _run(order) if "command" in order.fields else serve_builds(order)
    except Exception as error:
        order.fail(error)
    os._exit(0)


def _leave_the_host(control: socket.socket, shelf: str) -> None:
    linux.unshare(linux.NEW_USERS)
    frames.send(control, None)
    frames.receive(control)  # Only a process outside can map every user.
    linux.unshare(linux.NEW_MOUNTS | linux.NEW_PIDS | linux.NEW_IPC)
    linux.mount("none", "/", flags=linux.RECURSIVE | linux.PRIVATE)
    linux.mount("tmpfs", shelf, "tmpfs")
    if os.fork():
        control.close()
        os.wait()
        os._exit(0)
    linux.mount("proc", "/proc", "proc", linux.NO_PROGRAMS)


def _run(order: Order) -> None:
    enter(order)
    for descriptor in order.descriptors[3 + order.fields.get("namespaces", 0) :]:
        os.dup2(descriptor, INHERITED_DESCRIPTOR)
        os.close(descriptor)
    # Python ignores the first two. A shell has a background job ignore the last.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):
        signal.signal(ignored, signal.SIG_DFL)
    command = order.fields["command"]
    try:
        os.execvpe(command[0], command, order.fields["environment"])
    except OSError as error:
        raise RuntimeError(f"Cannot run '{command[0]}': {error.strerror}.") from None
