"""A loopback server that keeps the exact bytes it gets, and sends the exact bytes it is given."""

import select
import socket
import threading
from contextlib import suppress

SILENCE = object()
"""As a part of a reply: say nothing more, until the client hangs up."""
HANG_UP = object()

STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
LAST_CHUNK = b"0\r\n\r\n"


def reply(body=b"real", *headers, status="200 OK"):
    lines = [f"HTTP/1.1 {status}", *headers, f"Content-Length: {len(body)}", "", ""]
    return "\r\n".join(lines).encode("latin-1") + body


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


class RawServer:
    """Answers every request with `parts`: bytes, an Event to wait for, SILENCE or HANG_UP."""

    def __init__(self, *parts, tls=None):
        self.parts = parts or (reply(),)
        self.requests = []
        self.connections = 0
        self.open_connections = set()
        self._tls = tls
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        self._closed = False
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed = True
        for sock in [self._listener, *self.open_connections]:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError, ValueError):
            while not self._closed:
                if select.select([self._listener], [], [], 0.5)[0]:
                    sock, _ = self._listener.accept()
                    self.connections += 1
                    threading.Thread(target=self._serve, args=[sock], daemon=True).start()

    def _serve(self, sock):
        with suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                sock = self._tls.wrap_socket(sock, server_side=True)
            self.open_connections.add(sock)
            with sock, sock.makefile("rb") as source:
                while request := _read_request(source):
                    self.requests.append(request)
                    if not self._answer(sock, source):
                        break
        self.open_connections.discard(sock)

    def _answer(self, sock, source):
        for part in self.parts:
            if part is SILENCE:
                source.read()
            if part is SILENCE or part is HANG_UP:
                return False
            if isinstance(part, threading.Event):
                part.wait()
            else:
                sock.sendall(part)
        return True


def _read_request(source):
    raw, length, chunked = b"", 0, False
    while (line := source.readline()) not in (b"", b"\r\n"):
        raw += line
        name, _, value = line.lower().partition(b":")
        length = int(value) if name == b"content-length" else length
        chunked = chunked or name == b"transfer-encoding"
    raw += line + source.read(length)
    while chunked and (line := source.readline()):
        raw += line + source.read(int(line, 16) + 2)
        chunked = int(line, 16) > 0
    return raw


def body_of(request):
    """The body of a raw request, without chunk framing."""
    head, _, rest = request.partition(b"\r\n\r\n")
    if b"transfer-encoding" not in head.lower():
        return rest
    body = b""
    while size := int(rest[: rest.index(b"\r\n")], 16):
        start = rest.index(b"\r\n") + 2
        body, rest = body + rest[start : start + size], rest[start + size + 2 :]
    return body
