"""A certificate authority that lasts for one command. Its key stays in memory."""

import ssl
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import trustme


class Greeting(NamedTuple):
    """What a TLS client asks for."""

    name: str | None
    protocol: str | None
    """"http/1.1" if it offers that, else "h2" if it offers that."""


class Authority:
    def __init__(self) -> None:
        self._authority = trustme.CA(organization_name="agentic-chaos")
        self.certificate = self._authority.cert_pem.bytes()
        self.context_for = cache(self._context)

    def read_greeting(self, client_hello: bytes) -> Greeting:
        """Begins a handshake that goes nowhere, since only that parses the message."""
        names: list[str | None] = [None]
        context, incoming = self._context("localhost"), ssl.MemoryBIO()
        context.sni_callback = lambda _, name, __: names.append(name)
        context.set_alpn_protocols(["http/1.1", "h2"])
        session = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
        incoming.write(client_hello)
        with suppress(ssl.SSLError):
            session.do_handshake()
        return Greeting(names[-1], session.selected_alpn_protocol())

    def _context(self, name: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        self._authority.issue_cert(name).configure_cert(context)
        return context
