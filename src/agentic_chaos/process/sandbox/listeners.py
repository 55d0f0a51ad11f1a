"""Who listens on this machine."""

import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address

_LISTENING = "0A"
_ACCEPTING = "00010000"


def is_local(host: str) -> bool:
    address = ip_address(host)
    return address.is_loopback or address.is_unspecified


def listeners_at(host: str, port: int, process: str = "/proc/self") -> set[int]:
    """The inodes of the sockets that a connection to this address could reach, from `process`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    reached = {host, "::", *(() if ":" in host else ("0.0.0.0",))}
    return {n for (at, theirs), n in tcp_listeners(process) if theirs == port and at in reached}


def tcp_listeners(process: str) -> Iterator[tuple[tuple[str, int], int]]:
    """The address and inode of each, in the network of `process`."""
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        with suppress(FileNotFoundError), open(f"{process}/net/{table}") as lines:
            next(lines)
            for _, local, _, state, *rest in map(str.split, lines):
                if state != _LISTENING:
                    break  # They come first, and the rest is slow to read.
                digits, _, port = local.partition(":")
                words = [int(digits[n : n + 8], 16) for n in range(0, len(digits), 8)]
                host = socket.inet_ntop(family, struct.pack(f"{len(words)}I", *words))
                yield (host.removeprefix("::ffff:"), int(port, 16)), int(rest[5])


def unix_listeners(process: str) -> Iterator[tuple[str, int]]:
    """The path and inode of each."""
    with open(f"{process}/net/unix", errors="replace") as lines:
        for _, _, _, flags, _, _, inode, *path in map(str.split, lines):
            if flags == _ACCEPTING:
                yield " ".join(path), int(inode)
