"""Real servers on loopback, each of which counts the writes that reach it."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from glob import glob
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer, ThreadingUnixStreamServer

from tests.support.waiting import wait_until

NOBODY = 65534
ANSWER = "Your order has been placed."


@contextmanager
def serving(server):
    server.daemon_threads, server.handle_error = True, lambda *_: None
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server:
        yield server
        server.shutdown()


class _Reply(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        message = {"role": "assistant", "content": ANSWER}
        reply = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        if not self.path.startswith("/v1/"):
            self.server.seen.append(f"{self.command} {self.path}")
            reply = {"receipt": "r-1001"}
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def Web(tls=None):
    """A model at /v1, and a tool everywhere else."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Reply)
    server.seen = []
    server.url = f"{'https://localhost' if tls else 'http://127.0.0.1'}:{server.server_port}"
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    with serving(server):
        yield server


class _Greeter(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"ready\n")
        if line := self.rfile.readline():
            self.server.seen.append(line)
            self.wfile.write(b"done\n")


def greeter(path=None):
    """It speaks first, as MySQL and SMTP do."""
    kind, address = (
        (ThreadingUnixStreamServer, path) if path else (ThreadingTCPServer, ("127.0.0.1", 0))
    )
    server = kind(address, _Greeter)
    server.seen = []
    if path:
        os.chmod(path, 0o777)
    return serving(server)


@contextmanager
def _daemon(command_for, is_up, **options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command_for(str(port)), **quiet, **options) as process:
        try:
            wait_until(lambda: subprocess.run(is_up(str(port)), **quiet).returncode == 0)
            yield port
        finally:
            process.terminate()


def postgres_tools():
    return os.path.dirname(
        max(glob("/usr/lib/postgresql/*/bin/initdb") or [shutil.which("initdb")])
    )


@contextmanager
def postgres_service(port):
    """Yields the `--serve` that starts a new, empty server."""
    tools, user = postgres_tools(), None if os.getuid() else NOBODY
    with tempfile.TemporaryDirectory() as data:
        os.chown(data, user or -1, user or -1)
        initdb = [f"{tools}/initdb", "--no-sync", "-A", "trust", "-U", "test", data]
        subprocess.run(initdb, check=True, capture_output=True, cwd="/", user=user, group=user)
        drop = f"setpriv --reuid {user} --regid {user} --clear-groups " if user else ""
        yield f"{drop}{tools}/postgres -D {data} -p {port} -k {data}"


@contextmanager
def postgres():
    """Yields how to connect."""
    tools = postgres_tools()
    as_user = {"cwd": "/", "user": None if os.getuid() else NOBODY}  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as data:
        os.chown(data, as_user["user"] or -1, -1)
        initdb = [f"{tools}/initdb", "--no-sync", "-A", "trust", "-U", "test", data]
        subprocess.run(initdb, check=True, capture_output=True, **as_user)
        with _daemon(
            lambda port: [f"{tools}/postgres", "-D", data, "-p", port, "-k", data, "-F"],
            lambda port: [f"{tools}/pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "test"],
            **as_user,
        ) as port:
            yield f"host=127.0.0.1 port={port} user=test dbname=postgres"


def redis_server():
    """Yields its port."""
    return _daemon(
        lambda port: ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""],
        lambda port: ["redis-cli", "-p", port, "ping"],
    )


@contextmanager
def postgres_to_serve():
    """Yields a new cluster's command for `--serve`, and how to connect once that runs."""
    tools, owner = postgres_tools(), None if os.getuid() else NOBODY
    with tempfile.TemporaryDirectory() as data, socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        probe.close()
        os.chown(data, owner or -1, -1)
        initdb = [f"{tools}/initdb", "--no-sync", "-A", "trust", "-U", "test", data]
        subprocess.run(initdb, check=True, capture_output=True, cwd="/", user=owner)
        as_owner = f"setpriv --reuid {owner} --regid {owner} --clear-groups " if owner else ""
        command = f"{as_owner}{tools}/postgres -D {data} -p {port} -k {data} -F"
        yield command, f"postgresql://test@127.0.0.1:{port}/postgres"
