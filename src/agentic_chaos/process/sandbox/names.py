"""DNS for trials. Each name gets an address of its own, by which we know it again."""

import socket
import threading
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address

# Public, since a careful agent refuses to fetch from a private address. No packet goes there.
_FIRST = IPv4Address("11.0.0.1")


class Names:
    def __init__(self) -> None:
        self._addresses: dict[str, str] = {}
        self._lock = threading.Lock()

    def name_of(self, address: str) -> str:
        return next((name for name, at in self._addresses.copy().items() if at == address), address)

    def serve_one(self, server: socket.socket, recorded: frozenset[str]) -> None:
        """A `recorded` name resolves with no network. Any other does if it does for real."""
        arguments = server, *server.recvfrom(4096), recorded
        threading.Thread(target=self._answer, args=arguments, daemon=True).start()

    def _answer(
        self, server: socket.socket, query: bytes, client: tuple[str, int], recorded: frozenset[str]
    ) -> None:
        from dnslib import QTYPE, RCODE, RR, A, DNSError, DNSRecord

        with suppress(DNSError, OSError):
            asked = DNSRecord.parse(query)
            reply, name = asked.reply(), str(asked.q.qname).rstrip(".").lower()
            if name not in recorded and not _exists(name):
                reply.header.rcode = RCODE.NXDOMAIN
            elif asked.q.qtype == QTYPE.A:
                with self._lock:
                    address = self._addresses.setdefault(name, str(_FIRST + len(self._addresses)))
                reply.add_answer(RR(asked.q.qname, rdata=A(address)))
            server.sendto(reply.pack(), client)


@lru_cache(1024)
def _exists(name: str) -> bool:
    try:
        return bool(socket.getaddrinfo(name, None))
    except (OSError, UnicodeError):
        return False
