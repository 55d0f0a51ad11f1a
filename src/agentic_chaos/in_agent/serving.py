"""What a server in this process does: where it listens, and when it answers with an error."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from agentic_chaos.in_agent import crashes, escapes
from agentic_chaos.in_agent.link.client import Link
from agentic_chaos.intercept.on_import import when_imported
from agentic_chaos.protocols.http import Request

_ERROR_HEAD = re.compile(rb"HTTP/1\.[01] ([45]\d\d) ")
_HEAD_BYTES = 16


class Serving:
    """Does next to nothing until the process listens, or holds an app that it calls in memory."""

    def __init__(self, link: Link) -> None:
        self.on_listen: Callable[[], None] = lambda: None
        self.rebinds = False
        """Whether a port may be bound while the last run's connections to it still linger."""
        self._link = link
        self._ports: set[int] = set()
        self._called: set[int] = set()
        self._watches_reports = False

    def install(self) -> None:
        when_imported("socket", self._watch_sockets)
        self._link.on_untouched = self._calling

    def is_inside(self, url: str) -> bool:
        from urllib.parse import urlsplit

        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
        return self._link.is_inside(parts.hostname or "", port)

    def app_found(self) -> None:
        if not self._watches_reports:
            self._watches_reports = True
            escapes.watch_reports(self._ports, self.escaped)

    def answered(self, status: int) -> None:
        if status >= 400:
            self._link.tell("answered", status)

    def escaped(self, error: Exception) -> None:
        self._link.tell("escaped", crashes.describe(error))

    def _watch_sockets(self, module: Any) -> None:
        kind = module.socket
        bind, listen = kind.bind, kind.listen

        @wraps(bind)
        def rebinding(own: Any, address: Any, /) -> None:
            if self.rebinds and os.name == "posix" and own.type == module.SOCK_STREAM:
                own.setsockopt(module.SOL_SOCKET, module.SO_REUSEADDR, 1)
            bind(own, address)

        @wraps(listen)
        def listening(own: Any, /, *backlog: int) -> None:
            listen(own, *backlog)
            host, port = at[:2] if isinstance(at := own.getsockname(), tuple) else ("", 0)
            if not self._ports:
                self._watch_answers(kind)
                self.app_found()
                self.on_listen()
            self._ports.add(port)
            self._link.tell("listening", host, port)

        kind.bind, kind.listen = rebinding, listening

    def _watch_answers(self, kind: Any) -> None:
        def watching(send: Callable[..., Any]) -> Callable[..., Any]:
            @wraps(send)
            def sending(own: Any, data: Any, /, *flags: int) -> Any:
                with suppress(TypeError):  # For `send` to raise.
                    self._look_at(data)
                return send(own, data, *flags)

            return sending

        kind.send, kind.sendall = watching(kind.send), watching(kind.sendall)

    def _calling(self, request: Request) -> None:
        """A server in another language reports nothing, so its Python client does."""
        from urllib.parse import urlsplit

        if not self._called:
            when_imported("socket", lambda module: self._watch_replies(module.socket))
        self._called.add(urlsplit(request.url).port or 80)

    def _watch_replies(self, kind: Any) -> None:
        recv, recv_into = kind.recv, kind.recv_into

        def look_at(own: Any, data: Any) -> None:
            with suppress(OSError, IndexError):
                if _ERROR_HEAD.match(data) and own.getpeername()[1] in self._called:
                    self._look_at(data)

        def receive(own: Any, /, *args: Any) -> Any:
            look_at(own, data := recv(own, *args))
            return data

        def receive_into(own: Any, /, buffer: Any, *args: Any, **kwargs: Any) -> Any:
            count = recv_into(own, buffer, *args, **kwargs)
            look_at(own, bytes(memoryview(buffer)[: min(count, _HEAD_BYTES)]))
            return count

        kind.recv, kind.recv_into = receive, receive_into

    def _look_at(self, data: Any) -> None:
        if head := _ERROR_HEAD.match(data):
            self.answered(int(head[1]))


def before_termination(action: Callable[[], None]) -> None:
    """SIGTERM runs no exit handler, and servers that catch it raise it again once they are done."""
    import signal

    def terminate(number: int, _: object) -> None:
        action()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    signal.signal(signal.SIGTERM, terminate)
