"""A door for connections that were meant for somewhere else. It learns what each one speaks."""

import asyncio
import re
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from typing import NamedTuple, Protocol

from aiohttp import web

from agentic_chaos.intercept.bugs import blame
from agentic_chaos.intercept.proxy import streams
from agentic_chaos.intercept.proxy.authority import Authority
from agentic_chaos.intercept.proxy.server import Front
from agentic_chaos.intercept.proxy.upstream import Upstream, trusting_context
from agentic_chaos.protocols.steps import Handler

_REQUEST_LINE = re.compile(rb"[A-Z]{3,} \S+(?: HTTP/1\.[01]\r?\n|\Z)")
_CONNECT = re.compile(rb"CONNECT \[?(\S+?)\]?:(\d{1,5}) HTTP/1\.[01]\r\n(?:.+\n)*?\r\n")
_TLS = b"\x16\x03"
# A client that says nothing for this long is waiting for its server's greeting, as for MySQL.
_SILENCE_SECONDS = 1.0


class Connection(NamedTuple):
    host: str
    port: int
    program: str
    proxy: tuple[str, int] | None = None
    """The HTTP proxy that it asked for a tunnel to `host`."""

    @property
    def place(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Policy(Protocol):
    web_ports: set[int]
    lets_others_out: bool
    """The user has allowed connections that are not HTTP."""
    refuses_others: bool

    def saw_http(self, connection: Connection) -> None: ...

    def admit(self, connection: Connection) -> bool:
        """Whether a connection that is not HTTP may go on."""

    def remark(self, text: str) -> None:
        """Something that may explain why the agent fails."""


class Gateway:
    def __init__(self, handler: Handler, authority: Authority, policy: Policy) -> None:
        self._handler = handler
        self._authority = authority
        self._policy = policy
        self._tasks: dict[asyncio.Task[None], bool] = {}

    async def take(self, client: socket.socket, connection: Connection, read: bool) -> None:
        """Returns at once. Unless it is to be `read`, the connection is passed on as it is."""
        task = asyncio.create_task(self._serve(client, connection, read))
        self._tasks[task] = read
        task.add_done_callback(self._tasks.pop)

    async def stop(self) -> None:
        """Gives what a client wrote just before it exited a moment to be looked at and sent."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=2 * _SILENCE_SECONDS)
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _serve(self, client: socket.socket, connection: Connection, read: bool) -> None:
        client.setblocking(False)
        try:
            with ExitStack() as opened, suppress(OSError):
                opened.enter_context(client)
                passage = _Passage(self._handler, self._authority, self._policy, client, opened)
                await (passage.read(connection) if read else passage.relay(connection))
        except Exception as error:
            blame(self._handler, error)


class _Passage:
    """One connection's way through the gateway."""

    def __init__(
        self,
        handler: Handler,
        authority: Authority,
        policy: Policy,
        client: socket.socket,
        opened: ExitStack,
    ) -> None:
        self._handler = handler
        self._authority = authority
        self._policy = policy
        self._client = client
        self._opened = opened

    async def read(self, to: Connection) -> None:
        policy, is_web = self._policy, to.port in self._policy.web_ports
        try:
            first = await asyncio.wait_for(streams.peek(self._client), _patience(is_web))
        except asyncio.TimeoutError:
            await self._await_either(to)
            return
        if asked := _CONNECT.match(first):
            self._client.recv(asked.end())
            self._client.send(b"HTTP/1.1 200 OK\r\n\r\n")
            host = asked[1].decode(errors="replace")
            await self.read(Connection(host, int(asked[2]), to.program, (to.host, to.port)))
        elif _REQUEST_LINE.match(first):
            await self._http(await self._accepted(), to, "http")
        elif first.startswith(_TLS):
            name, protocol = self._authority.read_greeting(first)
            # A client that we may let out anyway is not asked to trust us.
            if protocol == "http/1.1" or (not protocol and (is_web or not policy.lets_others_out)):
                await self._tls(to, name or to.host, is_web or bool(protocol))
            else:
                await self._other(to)
        elif first:
            await self._other(to)

    async def relay(self, to: Connection) -> None:
        await streams.join(await self._accepted(), await self._dial(to))

    async def _await_either(self, to: Connection) -> None:
        """The client is silent. It may be waiting for the server, or have connected early."""
        if self._policy.refuses_others:
            await self._other(to)
            return
        server = await self._dial(to)
        greeting = asyncio.ensure_future(server[0].read(streams.CHUNK))
        request = asyncio.ensure_future(streams.peek(self._client))
        try:
            await asyncio.wait((greeting, request), return_when=asyncio.FIRST_COMPLETED)
        finally:
            greeting.cancel()
            request.cancel()
            await asyncio.wait((greeting, request))
        if greeting.cancelled():
            server[1].close()
            await self.read(to)
        elif self._policy.admit(to):
            client = await self._accepted()
            client[1].write(greeting.result())
            await streams.join(client, server)

    async def _other(self, to: Connection) -> None:
        if self._policy.admit(to):
            await self.relay(to)

    async def _tls(self, to: Connection, name: str, is_web: bool) -> None:
        try:
            client = await self._accepted(self._authority.context_for(name))
        except (OSError, ValueError):
            self._policy.remark(
                f"{to.program} rejected our certificate for {name}. Have it trust the file in "
                "SSL_CERT_FILE, or point it at a proxy with --upstream or --route."
            )
            self._policy.admit(to._replace(host=name))
            return
        first = None
        with suppress(asyncio.TimeoutError):
            first = await asyncio.wait_for(client[0].read(streams.CHUNK), _patience(is_web))
        if first and _REQUEST_LINE.match(first):
            await self._http(client, to, "https", first)
        elif first != b"" and self._policy.admit(to._replace(host=name)):
            await streams.join(client, await self._dial(to, name), first or b"")

    async def _http(
        self, client: streams.Stream, to: Connection, scheme: str, first: bytes = b""
    ) -> None:
        self._policy.saw_http(to)
        front = _Transparent(self._handler, to, scheme, self._policy.remark)
        ours, theirs = socket.socketpair()
        try:
            await front.accept(theirs)
            await streams.join(client, await self._kept(streams.accepted(ours)), first)
        finally:
            await front.stop()

    async def _accepted(self, tls: ssl.SSLContext | None = None) -> streams.Stream:
        return await self._kept(streams.accepted(socket.socket(fileno=self._client.detach()), tls))

    async def _dial(self, to: Connection, tls_name: str | None = None) -> streams.Stream:
        server = await self._kept(asyncio.open_connection(*(to.proxy or to[:2])))
        if to.proxy:
            server[1].write(f"CONNECT {to.place} HTTP/1.1\r\nHost: {to.place}\r\n\r\n".encode())
            with suppress(asyncio.IncompleteReadError):
                await server[0].readuntil(b"\r\n\r\n")
        if tls_name is None:
            return server
        raw = server[1].get_extra_info("socket").dup()
        server[1].close()
        return await self._kept(
            asyncio.open_connection(
                sock=raw, ssl=trusting_context(widely=True), server_hostname=tls_name
            )
        )

    async def _kept(self, opening: Awaitable[streams.Stream]) -> streams.Stream:
        stream = await opening
        self._opened.callback(stream[1].close)
        return stream


class _Transparent(Front):
    """Sends each request where its client meant it to go. If that fails, it hangs up."""

    def __init__(
        self, handler: Handler, to: Connection, scheme: str, remark: Callable[[str], None]
    ) -> None:
        super().__init__(handler, lambda _, reason: remark(reason))
        self._to = to
        self._scheme = scheme

    def upstream_for(self, incoming: web.BaseRequest) -> Upstream:
        origin = f"{self._scheme}://{incoming.headers.get('Host') or self._to.place}"
        via_proxy = bool(self._to.proxy) or not incoming.raw_path.startswith("/")
        if origin not in self._upstreams:
            self._upstreams[origin] = Upstream(
                origin, None, self._to.proxy or self._to[:2], via_proxy
            )
        return self._upstreams[origin]


def _patience(is_web: bool) -> float | None:
    return None if is_web else _SILENCE_SECONDS
