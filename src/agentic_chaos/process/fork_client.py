"""Asks a process that serves forks, as `in_agent.forking` does, for a new process."""

import os
import signal
import socket
import struct
import threading
from collections.abc import Sequence
from typing import Any

from agentic_chaos.in_agent.forking import MAX_DESCRIPTORS
from agentic_chaos.in_agent.link import frames
from agentic_chaos.process.processes import kill_tree


class Refused(OSError):
    """The new process could not do as it was asked. The message says why."""


class Fork:
    def __init__(self, status: socket.socket, reply: socket.socket) -> None:
        self._status = status
        room = socket.CMSG_SPACE(4 * MAX_DESCRIPTORS) + socket.CMSG_SPACE(12)
        mark, extras, _, _ = reply.recvmsg(1, room, socket.MSG_CMSG_CLOEXEC)
        numbers = {kind: struct.unpack(f"{len(data) // 4}i", data) for _, kind, data in extras}
        self.descriptors: list[int] = list(numbers.get(socket.SCM_RIGHTS, ()))
        """What it has handed over, for the caller to close."""
        accepted = mark == b"!"
        self.own_pid: int = frames.receive(reply) if accepted else 0
        """As it knows itself, which differs in a namespace."""
        with reply.makefile("rb") as rest:
            complaint = rest.read().removeprefix(b"?").decode(errors="replace")
        if complaint or not accepted:
            for descriptor in self.descriptors:
                os.close(descriptor)
            raise Refused(complaint or "The process that starts runs has ended.")
        self.pid: int = numbers[socket.SCM_CREDENTIALS][0]

    def wait(self) -> int:
        with self._status:
            try:
                return int(frames.receive(self._status))
            except OSError:  # Its parent is gone, and no one else can wait for it.
                kill_tree(self.pid)
                return -signal.SIGKILL

    def forget(self) -> None:
        self._status.close()


class ForkClient:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._lock = threading.Lock()

    def fork(self, fields: dict[str, Any], descriptors: Sequence[int] = ()) -> Fork:
        """Raises OSError if there is no new process."""
        (status, their_status), (reply, their_reply) = socket.socketpair(), socket.socketpair()
        try:
            reply.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
            with their_status, their_reply, self._lock:
                handed = [their_status.fileno(), their_reply.fileno(), *descriptors]
                socket.send_fds(self._control, [b"!"], handed)
            frames.send(reply, fields)
            return Fork(status, reply)
        except BaseException:
            status.close()
            raise
        finally:
            reply.close()
