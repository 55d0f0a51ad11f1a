"""Messages over a socket: two lengths, JSON, and then raw bytes. docs/link.md has the format."""

from _socket import socket
from json import JSONDecoder, JSONEncoder
from typing import Any

_BYTES = "$bytes"


def send(connection: socket, message: Any) -> None:
    bodies: list[bytes] = []

    def set_aside(body: bytes) -> dict[str, int]:
        bodies.append(body)
        return {_BYTES: memoryview(body).nbytes}

    # The encoder escapes all that is not ASCII, which lets lone surrogates through.
    encoder = JSONEncoder(default=set_aside, allow_nan=False, check_circular=False)
    text = encoder.encode(message).encode()
    lengths = len(text).to_bytes(4, "big"), sum(map(len, bodies)).to_bytes(4, "big")
    connection.sendall(b"".join((*lengths, text, *bodies)))


def receive(connection: socket) -> Any:
    """Raises ValueError if what arrives is not a frame."""
    header = read_exactly(connection, 8)
    text_size, bodies_size = int.from_bytes(header[:4], "big"), int.from_bytes(header[4:], "big")
    frame = read_exactly(connection, text_size + bodies_size)
    bodies = frame[text_size:]

    def put_back(value: dict[str, Any]) -> Any:
        nonlocal bodies
        if (size := value.get(_BYTES)) is None:
            return value
        if not (isinstance(size, int) and 0 <= size <= len(bodies)):
            raise ValueError(f"a body of {size!r} bytes does not fit in its frame")
        body, bodies = bodies[:size], bodies[size:]
        return bytes(body)

    return JSONDecoder(object_hook=put_back).decode(str(frame[:text_size], "utf-8"))


def read_exactly(connection: socket, size: int) -> memoryview:
    rest = data = memoryview(bytearray(size))
    while rest:
        count = connection.recv_into(rest)
        if not count:
            raise ConnectionError("the other end has closed")
        rest = rest[count:]
    return data
