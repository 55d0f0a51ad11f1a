"""A model that costs almost nothing, so that a benchmark measures what stands in front of it.

POST /size/N/... answers with a completion of N characters. POST /events/N/... streams N numbered
events; with /held in the path, not before a request for /release. POST /slow/N/... takes N ms.
"""

import asyncio
import json
import re
import sys
from functools import cache

import uvloop

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
_STREAM = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
)


def request_body(size: int) -> bytes:
    return json.dumps(
        {"model": "m", "messages": [{"role": "user", "content": "x" * size}]}
    ).encode()


def event(number: int) -> bytes:
    delta = b'{"index":0,"delta":{"content":"%d "}}' % number
    return b'data: {"id":"c","object":"chat.completion.chunk","choices":[%b]}\n\n' % delta


@cache
def _completion(size: int) -> bytes:
    message = {"role": "assistant", "content": "y" * size}
    body = json.dumps(
        {
            "id": "c",
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }
    ).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % len(body) + body


async def _serve(port: int) -> None:
    released = asyncio.Event()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            if length := _LENGTH.search(head):
                await reader.readexactly(int(length[1]))
            path = head.split(b" ", 2)[1].split(b"/")
            if path[1] == b"events":
                writer.write(_STREAM)
                if b"held" in path:
                    await released.wait()
                for data in map(event, range(int(path[2]))):
                    writer.write(b"%x\r\n%b\r\n" % (len(data), data))
                    await writer.drain()
                    await asyncio.sleep(0)
                writer.write(b"0\r\n\r\n")
                continue
            if path[1] == b"slow":
                await asyncio.sleep(int(path[2]) / 1000)
            if path[1] == b"release":
                released.set()
            writer.write(_completion(int(path[2]) if path[1] == b"size" else 2_000))

    async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await answer(reader, writer)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(connection, "127.0.0.1", port, backlog=4096, limit=1 << 20)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
