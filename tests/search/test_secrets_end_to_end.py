"""A whole search of an agent that logs in, with real clients and a server that checks tokens."""

import json
import subprocess
import sys
import threading
import time
import uuid
from base64 import urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import agentic_chaos

TENANT = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
IDS = [str(uuid.uuid5(uuid.NAMESPACE_URL, str(number))) for number in range(100)]
CLAIMS = urlsafe_b64encode(json.dumps({"exp": int(time.time()) + 7200}).encode()).decode()
TOKEN = f"eyJhbGciOiJIUzI1NiJ9.{CLAIMS.rstrip('=')}.CANARYsignature00000001"

AGENT = """
import base64, json, os, sys, time
from concurrent.futures import ThreadPoolExecutor
import openai, requests

url, session, config = os.environ["SHOP"], requests.Session(), json.load(open("config.json"))
# No retry.
login = {"password": config["password"], "tenant": sys.argv[1], "with": os.environ["DB_PASS"]}
token = session.post(url + "/login", json=login, timeout=5).json()["token"]
assert json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"] > time.time()
session.headers["Authorization"] = f"Bearer {token}"
stock = session.get(url + "/stock", params={"csrf": session.cookies["csrf"]}, timeout=5)
if not stock.ok:
    stock = session.get(url + "/mirror", timeout=5)
with ThreadPoolExecutor(8) as pool:
    items = pool.map(lambda id: requests.get(f"{url}/items/{id}", timeout=5).json(), config["ids"])
    assert [item["id"] for item in items] == config["ids"]
count = stock.json()["stock"]
prompt = [{"role": "user", "content": f"Say {sys.argv[1]} has {count} of {config['ids'][0]}"}]
stream = openai.OpenAI().chat.completions.create(model="m", messages=prompt, stream=True)
print("".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices))
"""
RETRY = """
retry = requests.adapters.Retry(2, allowed_methods=None, status_forcelist=[500], backoff_factor=1)
session.mount(url + "/login", requests.adapters.HTTPAdapter(max_retries=retry))
"""


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(self.path)
        known = (self.headers["Authorization"], self.headers["Cookie"])
        status, reply = 200, {"stock": 17}
        if self.path == "/login":
            reply = {"token": TOKEN}
        elif self.path.startswith("/items/"):
            reply = {"id": self.path.rpartition("/")[2]}
        elif known != (f"Bearer {TOKEN}", "csrf=CANARYcookie02"):
            status = 401
        self.send_response(status)
        self.send_header("Set-Cookie", "csrf=CANARYcookie02; Path=/")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def shop(world, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        server.seen = []
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("SHOP", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DB_PASS", "CANARY pass 03")
        Path("agent.py").write_text(AGENT)
        Path("config.json").write_text(json.dumps({"password": "CANARY", "ids": IDS}))
        yield server
        server.shutdown()


def test_it_stores_no_secret_and_replays_alike_fresh_from_its_file_and_in_tests(shop, monkeypatch):
    command = [sys.executable, "agent.py", TENANT]
    options = {"faults": "server_error", "target": ["*/login", "*/stock*", "*/mirror", "*/chat/*"]}
    options["expect"] = f"has 17 of {IDS[0]}"
    fresh = agentic_chaos.explore(command, write_tests="checks/test_a.py", **options)
    assert {(each.kind, each.schedule[:1]) for each in fresh.findings} == {("crash", "0")}
    # The fallback is not in the recording, so it went out, and the server took its tokens.
    assert [each.outcome for each in fresh.results][1:] == ["right", "right"]
    assert (shop.seen.count("/mirror"), len(shop.seen)) == (1, 103)

    monkeypatch.delenv("DB_PASS")
    monkeypatch.delenv("OPENAI_API_KEY")
    kept = agentic_chaos.explore(command, recording="checks/test_a.recording.jsonl", **options)
    assert kept.results, kept.reason
    assert [each.outcome for each in kept.results] == [each.outcome for each in fresh.results]
    Path("agent.py").write_text(AGENT.replace("# No retry.", RETRY))
    argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "checks"]
    assert "1 passed" in subprocess.run(argv, capture_output=True, text=True).stdout
    assert len(shop.seen) == 103

    files = [*Path(".agentic-chaos").glob("*.*"), *Path("checks").glob("*.*")]
    stored = "".join(path.read_text() for path in files)
    assert [each for each in ("CANARY", TENANT, *IDS[1:]) if each in stored] == []
