"""Messages of plain data over a socket, readable by every Python version at either end."""

from __future__ import annotations

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any

_MARSHAL_VERSION = 4
_HEADER_BYTES = 8


def send(connection: socket, message: Any) -> None:
    body = marshal.dumps(message, _MARSHAL_VERSION)
    connection.sendall(len(body).to_bytes(_HEADER_BYTES, "big") + body)


def receive(connection: socket) -> Any:
    size = int.from_bytes(read_exactly(connection, _HEADER_BYTES), "big")
    return marshal.loads(read_exactly(connection, size))


def read_exactly(connection: socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = connection.recv_into(rest)
        if not count:
            raise ConnectionError("the other end has closed")
        rest = rest[count:]
    return data
