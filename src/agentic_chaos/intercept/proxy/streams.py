"""Raw connections on the event loop."""

import asyncio
import socket
import ssl
from contextlib import suppress

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
CHUNK = 1 << 16


async def peek(connection: socket.socket) -> bytes:
    """Waits for bytes and leaves them unread. Empty once the other end has closed."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
    return connection.recv(CHUNK, socket.MSG_PEEK)


async def accepted(connection: socket.socket, tls: ssl.SSLContext | None = None) -> Stream:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    transport, _ = await loop.connect_accepted_socket(lambda: protocol, connection, ssl=tls)
    return reader, asyncio.StreamWriter(transport, protocol, reader, loop)


async def join(client: Stream, server: Stream, first: bytes = b"") -> None:
    """Passes bytes both ways until the server is done. `first` was read from the client."""
    server[1].write(first)
    forwards = asyncio.create_task(_copy(client[0], server[1]))
    try:
        await _copy(server[0], client[1])
    finally:
        forwards.cancel()
        for _, writer in (client, server):
            writer.close()


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while not sink.is_closing() and (data := await source.read(CHUNK)):
            sink.write(data)
            await sink.drain()
    if not sink.is_closing():
        with suppress(OSError):
            sink.write_eof() if sink.can_write_eof() else sink.close()
