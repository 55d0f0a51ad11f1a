"""Brings one run's connections to the gateway."""

import errno
import socket
import threading
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from agentic_chaos.intercept.proxy.authority import Authority
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.ending import SideEffect
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.sandbox.names import Names
from agentic_chaos.process.sandbox.syscalls import Syscall
from agentic_chaos.protocols.steps import Handler
from agentic_chaos.support.serving import loop_thread

if TYPE_CHECKING:
    from agentic_chaos.intercept.proxy.gateway import Connection, Gateway

# A call that a signal cut short comes again.
_UNDER_WAY = (errno.EISCONN, errno.EALREADY)


class Outside:
    """What all the runs of one command share of the world beyond them."""

    def __init__(self) -> None:
        self.authority = Authority()
        self.names = Names()
        self._run: Callable[[Coroutine[Any, Any, None]], None] | None = None
        self._lock = threading.Lock()
        self._resources = ExitStack()

    def run(self, coroutine: Coroutine[Any, Any, None]) -> None:
        with self._lock:
            self._run = self._run or self._resources.enter_context(loop_thread("gateway"))
        self._run(coroutine)

    def close(self) -> None:
        self._resources.close()


class Diversion:
    """`listener` is on the run's loopback interface. The gateway starts with its first use."""

    def __init__(
        self, listener: socket.socket, mode: Mode, notices: Notices, outside: Outside
    ) -> None:
        self.handler: Handler | None = None
        self.web_ports = {80, 443, *mode.recorded_ports}
        self.lets_others_out = mode.allow_effects
        self.refuses_others = mode.refuses
        self._listener = listener
        self._mode = mode
        self._notices = notices
        self._outside = outside
        self._gateway: Gateway | None = None
        listener.settimeout(5)

    def divert(self, call: Syscall, address: tuple[str, int], *, read: bool) -> int | None:
        from agentic_chaos.intercept.proxy.gateway import Connection, Gateway

        if self.handler is None:
            return errno.ECONNREFUSED
        if not self._mode.is_trial and (error := _routing_error(address)):
            return error  # The client may have another address to try.
        if read:
            self._notices.last_unhooked = call.pid()
        connection = Connection(self._outside.names.name_of(address[0]), address[1], call.program)
        with call.borrow_socket() as theirs:
            ours = self._listener.getsockname()
            if theirs.family == socket.AF_INET6:
                if theirs.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY):
                    theirs.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
                ours = f"::ffff:{ours[0]}", ours[1]
            error, port = theirs.connect_ex(ours), theirs.getsockname()[1]
            if error not in (0, errno.EINPROGRESS):
                return 0 if error in _UNDER_WAY else error
        while (client := self._listener.accept())[1][1] != port:
            client[0].close()  # Anyone on this machine can reach a real run's listener.
        self._gateway = self._gateway or Gateway(self.handler, self._outside.authority, self)
        self._outside.run(self._gateway.take(client[0], connection, read))
        return error

    def stop(self) -> None:
        gateway, self._gateway = self._gateway, None
        if gateway:
            self._outside.run(gateway.stop())

    def close(self) -> None:
        self.stop()
        self._listener.close()

    def answer_query(self, server: socket.socket) -> None:
        self._outside.names.serve_one(server, self._mode.recorded_hosts)

    def saw_http(self, connection: "Connection") -> None:
        self._notices.contained[f"HTTP from {connection.program}"] = None

    def admit(self, connection: "Connection") -> bool:
        refused = self._mode.refuses
        self._notices.note(SideEffect("socket", connection.place, connection.program, refused))
        return not refused

    def remark(self, text: str) -> None:
        self._notices.remarks[text] = None


def _routing_error(address: tuple[str, int]) -> int:
    """Connecting a datagram socket sends nothing."""
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(address)
