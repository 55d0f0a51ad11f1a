"""Forks once for each request on a control socket. `process.fork_client` is the other end."""

import os
import select
import signal
import socket
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from agentic_chaos.in_agent.link import frames

MAX_DESCRIPTORS = 64
REPLY_DESCRIPTOR = 250
"""Fixed, so that the sandbox can let a process hand over the means of watching it."""


class Order(NamedTuple):
    """What a new process is asked to be."""

    fields: dict[str, Any]
    descriptors: list[int]
    reply: socket.socket

    def accept(self, descriptors: list[int]) -> None:
        socket.send_fds(self.reply, [b"!"], descriptors)
        frames.send(self.reply, os.getpid())

    def fail(self, error: BaseException) -> NoReturn:
        with suppress(OSError):
            self.reply.sendall(b"?" + str(error).encode(errors="replace"))
        os._exit(70)


def fork_on_request(control: socket.socket) -> Order:
    """Returns only in a child. Exits once the other end has closed."""
    runs: dict[int, socket.socket] = {}
    signal_writer, signal_reader = socket.socketpair()
    signal_writer.setblocking(False)
    wakeup = signal.set_wakeup_fd(signal_writer.fileno(), warn_on_full_buffer=False)
    on_child = signal.signal(signal.SIGCHLD, lambda *_: None)
    poller = select.poll()
    poller.register(control, select.POLLIN)
    poller.register(signal_reader, select.POLLIN)
    while True:
        # The next run's process is made ahead of its request, while the last run is still going.
        handover, waiting = socket.socketpair()
        pid = os.fork()
        if pid == 0:
            signal.set_wakeup_fd(wakeup)
            signal.signal(signal.SIGCHLD, on_child)
            os.setsid()
            for other in (control, signal_writer, signal_reader, handover, *runs.values()):
                other.close()
            return _await_order(waiting)
        waiting.close()
        while signal_reader.fileno() in dict(poller.poll()):
            signal_reader.recv(4096)
            _report_ended(runs)
        status, *descriptors = _receive_descriptors(control)
        with handover, suppress(BrokenPipeError):  # A trial's `pkill` may have found the child.
            socket.send_fds(handover, [b"!"], descriptors)
        runs[pid] = socket.socket(fileno=status)
        for descriptor in descriptors:
            os.close(descriptor)


def _receive_descriptors(source: socket.socket) -> list[int]:
    _, descriptors, _, _ = socket.recv_fds(source, 1, MAX_DESCRIPTORS)
    if not descriptors:
        os._exit(0)
    return descriptors


def _await_order(waiting: socket.socket) -> Order:
    with waiting:
        own, *descriptors = _receive_descriptors(waiting)
    reply = socket.socket(fileno=os.dup2(own, REPLY_DESCRIPTOR, inheritable=False))
    os.close(own)
    return Order(frames.receive(reply), descriptors, reply)


def _report_ended(runs: dict[int, socket.socket]) -> None:
    """In a sandbox this process adopts orphans, so not every child is a run."""
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if run := runs.pop(ended[0], None):
                with run, suppress(OSError):
                    frames.send(run, os.waitstatus_to_exitcode(ended[1]))
