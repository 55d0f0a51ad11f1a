"""An HTTP server on loopback, made of one function from request to response."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentic_chaos.mock.server import Server
from agentic_chaos.protocols.http import Request


@contextmanager
def serving(respond):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            request = Request(self.command, seen.url + self.path, self.headers.items(), body)
            seen.requests.append(request)
            response = respond(request)
            self.send_response(response.status)
            for header in (*response.headers, ("content-length", len(response.body))):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(response.body)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        seen = Server(f"http://127.0.0.1:{server.server_port}", [])
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield seen
        finally:
            server.shutdown()
