"""What went wrong in the clean run, and how its replies were encoded, is the same in a replay."""

import gzip
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import agentic_chaos

PRINTS_WHAT_EACH_CLIENT_MEETS = """
import asyncio, gzip, sys, urllib.request
import aiohttp, httpx, requests

def with_urllib(url):
    request = urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})
    return gzip.decompress(urllib.request.urlopen(request, timeout=0.3).read())

async def with_aiohttp(url):
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=0.3)) as session:
        return await (await session.get(url)).read()

CLIENTS = {
    "urllib": with_urllib,
    "requests": lambda url: requests.get(url, timeout=0.3).content,
    "httpx": lambda url: httpx.get(url, timeout=0.3, verify=False).content,
    "aiohttp": lambda url: asyncio.run(with_aiohttp(url)),
}
for name, get in CLIENTS.items():
    for url in sys.argv[1:]:
        try:
            print(name, get(f"{url}?by={name}"))
        except Exception as error:
            print(name, type(error).__name__)
"""


class Unreliable(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen += 1
        body = gzip.compress(b'{"rows": 3}')
        if self.path.startswith("/slow"):
            time.sleep(1)
        elif not self.path.startswith("/dropped"):
            self.send_response(200)
            self.send_header("Content-Encoding", "gzip")
            self.send_header("Content-Length", len(body) + 5 * self.path.startswith("/cut"))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Unreliable) as server:
        server.seen = 0
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_each_client_meets_the_same_errors_and_encodings_again(world, service):
    Path("agent.py").write_text(PRINTS_WHAT_EACH_CLIENT_MEETS)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        paths = ("rows", "slow", "dropped", "cut")
        urls = [f"http://127.0.0.1:{service.server_port}/{path}" for path in paths]
        command = [sys.executable, "agent.py", *urls, f"http://127.0.0.1:{deaf.getsockname()[1]}/"]
        found = agentic_chaos.explore(command, faults="latency", max_trials=1)
        seen = service.seen
        replayed = agentic_chaos.replay("0:latency", command).trial.stdout.splitlines()

    assert replayed[1:] == found.clean_stdout.splitlines()[1:]
    assert {"httpx ConnectError", "httpx ReadTimeout", """httpx b'{"rows": 3}'"""} < set(replayed)
    assert service.seen == seen
