"""Who listens on this machine's TCP ports."""

import socket
import struct
from contextlib import suppress
from ipaddress import ip_address

_LISTENING = "0A"


def is_local(host: str) -> bool:
    address = ip_address(host)
    return address.is_loopback or address.is_unspecified


def listeners_at(host: str, port: int, process: str = "/proc/self") -> set[int]:
    """The inodes of the sockets that a connection to this address could reach, from `process`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    reached = {host, "::", *(() if ":" in host else ("0.0.0.0",))}
    found = set()
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with suppress(FileNotFoundError), open(f"{process}/net/{table}") as lines:
            next(lines)
            for _, local, _, state, *rest in map(str.split, lines):
                if state != _LISTENING:
                    break  # They come first, and the rest is slow to read.
                digits, _, their_port = local.partition(":")
                words = [int(digits[n : n + 8], 16) for n in range(0, len(digits), 8)]
                theirs = socket.inet_ntop(family, struct.pack(f"{len(words)}I", *words))
                if int(their_port, 16) == port and theirs.removeprefix("::ffff:") in reached:
                    found.add(int(rest[5]))
    return found
