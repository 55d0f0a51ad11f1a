"""Real clients cannot tell the hook's replies and failures from a real server's."""

import gzip
import json
import os
import select
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import trustme

from agentic_chaos.process.agent import Agent
from agentic_chaos.protocols.http import Head, Response
from agentic_chaos.protocols.steps import Begin, Drop, Emit, Interrupted, Respond, Stall
from tests.shapes.helpers import free_port
from tests.support.launching import Scripted, launch
from tests.support.raw_server import (
    HANG_UP,
    LAST_CHUNK,
    SILENCE,
    STREAM,
    RawServer,
    body_of,
    chunk,
    reply,
)

CLIENTS = "fetch,undici,http,axios,got,node-fetch"
ZIPPED = gzip.compress(b"zipped")
BEGUN = [Begin(Head(200, [("Content-Type", "text/event-stream")])), Emit(b"part")]
# What a real server does, and the steps that stand for it. With no server, it is refused.
CASES = {
    "whole": (
        [reply(b"no", "X-Mark: \xe9", status="429 Too Many Requests")],
        [Respond(Response(429, [("X-Mark", "\xe9")], b"no"))],
    ),
    "zipped": (
        [reply(ZIPPED, "Content-Encoding: gzip")],
        [Respond(Response(200, [("Content-Encoding", "gzip")], ZIPPED))],
    ),
    "streamed": ([STREAM, chunk(b"part"), chunk(b"s"), LAST_CHUNK], [*BEGUN, Emit(b"s")]),
    "dropped": ([HANG_UP], [Drop()]),
    "cut": ([STREAM, chunk(b"part"), HANG_UP], [*BEGUN, Drop()]),
    "silent": ([SILENCE], [Stall()]),
    "hung": ([STREAM, chunk(b"part"), SILENCE], [*BEGUN, Stall()]),
    "refused": (None, [Drop("refused")]),
}


class Playing(Scripted):
    def _exchange(self, action):
        with suppress(Interrupted):
            for step in CASES[action][1]:  # noqa: UP028 A list takes no results.
                yield step


class Relaying(Scripted):
    def _exchange(self, action):
        return super()._exchange("real")


@pytest.fixture
def clients(project, monkeypatch):
    monkeypatch.setenv("TIMEOUT", "3000")
    shutil.copy(Path(__file__).with_name("clients.mjs"), project)
    return lambda *words: Agent(("node", "clients.mjs", *words), str(project))


def seen(agent, handler=None, **mode):
    if handler is None:
        ending = subprocess.run(agent.command, cwd=agent.cwd, capture_output=True, text=True)
    else:
        ending = launch(agent, handler, **mode)
    assert ending.stdout, ending.stderr
    return json.loads(ending.stdout)


def test_injected_and_relayed_failures_look_like_real_ones(clients):
    with ExitStack() as servers:
        urls = [
            f"{servers.enter_context(RawServer(*parts)).url}/{name}"
            if parts
            else f"http://127.0.0.1:{free_port()}/{name}"
            for name, (parts, _) in CASES.items()
        ]
        agent, relaying = clients(CLIENTS, *urls), Relaying()
        real = dict(zip(CASES, seen(agent), strict=True))
        assert dict(zip(CASES, seen(agent, relaying), strict=True)) == real
    assert dict(zip(CASES, seen(agent, Playing(), virtual_time=True), strict=True)) == real
    assert real["refused"]["fetch"]["cause"]["code"] == "ECONNREFUSED"
    assert relaying.interruptions.count("unreachable") == len(CLIENTS.split(","))
    assert {each.body for each in relaying.requests} == {"sént".encode()}
    assert len({each.origin for each in relaying.requests}) == len(CLIENTS.split(","))


@contextmanager
def tunnelling():
    """A proxy that opens tunnels. Gives its URL, and the list of those that it has opened."""
    opened = []

    def serve(client):
        with suppress(OSError), client:
            host, port = client.recv(4096).split()[1].split(b":")
            opened.append(int(port))
            with socket.create_connection((host.decode(), int(port))) as server:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                ends = {client: server, server: client}
                while data := (ready := select.select(ends, [], [])[0][0]).recv(1 << 16):
                    ends[ready].sendall(data)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", opened


@pytest.fixture
def secure(monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "localhost").configure_cert(tls)
    monkeypatch.setenv("CA", authority.cert_pem.bytes().decode())
    with RawServer(tls=tls) as server:
        yield server


def test_a_real_call_keeps_the_clients_own_trust(clients, secure):
    agent, handler = clients(CLIENTS, f"{secure.url}/pay?to=A1"), Relaying()

    (answers,) = seen(agent, handler, sandbox="real")

    assert answers.pop("fetch")["cause"]["code"] == "UNABLE_TO_VERIFY_LEAF_SIGNATURE"
    assert [answer[0] for answer in answers.values()] == [200] * 5
    assert [each.url for each in handler.requests] == [f"{secure.url}/pay?to=A1"] * 6
    assert list(map(body_of, secure.requests)) == ["sént".encode()] * 5
    assert handler.interruptions == ["unreachable"]


def test_extra_certificates_that_are_read_late_still_hold(clients, secure, monkeypatch, tmp_path):
    (tmp_path / "extra.pem").write_text(os.environ["CA"])
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "extra.pem"))
    assert seen(clients("fetch", secure.url), Relaying(), hasty=True)[0]["fetch"][0] == 200


def test_a_companys_proxy_is_used_for_real_calls_only(clients, secure, monkeypatch):
    with tunnelling() as (proxy, opened):
        monkeypatch.setenv("PROXY", proxy)
        agent, handler = clients("undici,http", f"https://localhost:{secure.port}/whole"), Playing()
        assert [answer[0] for answer in seen(agent, handler)[0].values()] == [429, 429]
        assert ([each.url for each in handler.requests], opened) == ([agent.command[-1]] * 2, [])
        assert seen(agent, Relaying()) == [{"undici": [200, None, 4], "http": [200, None, "real"]}]
        assert opened == [secure.port] * 2


@pytest.mark.parametrize("module", ["ws", "undici"])
def test_a_websocket_is_reported_unless_it_stays_inside(project, module):
    (project / "agent.mjs").write_text(f"""
        import {{ WebSocket }} from "{module}";
        import {{ WebSocketServer }} from "ws";
        const server = new WebSocketServer({{ host: "127.0.0.1", port: 0 }}, () => {{
          const socket = new WebSocket(`ws://127.0.0.1:${{server.address().port}}`);
          socket.onmessage = ({{ data }}) => {{
            console.log(data);
            new WebSocket("ws://127.0.0.1:{free_port()}").onerror = () => process.exit();
          }};
        }}).on("connection", (socket) => socket.send("inside"));
    """)
    handler, uncovered = Scripted(), []
    handler.report_uncovered = uncovered.append

    ending = launch(Agent(("node", "agent.mjs"), str(project)), handler)

    assert (ending.stdout, uncovered) == ("inside\n", ["a WebSocket to 127.0.0.1"])


HTTP2_CLIENT = """
import { once } from "node:events";
import http2 from "node:http2";
const seen = [];
for (const url of process.argv.slice(2).map((each) => new URL(each))) {
  const session = http2.connect(url).on("error", () => {});
  const stream = session.request({ ":method": "POST", ":path": url.pathname }).end("sent");
  const parts = [];
  stream.on("response", (head) => parts.push(head[":status"], head["x-mark"]));
  stream.on("data", (data) => parts.push(`${data}`)).setTimeout(2000, () => stream.close());
  await once(stream, "close").catch((error) => parts.push(error.cause?.code ?? error.code));
  session.close();
  parts.push(stream.rstCode);
  seen.push(parts);
}
console.log(JSON.stringify(seen));
"""
HTTP2_SERVER = """
let latest;
const server = require("http2").createServer(async (request, response) => {
  for await (const data of request) console.error(`${data}`);
  const socket = latest;
  // With the client's last frames still unread, the kernel would send a reset in place of a FIN.
  const reset = () => setTimeout(() => socket.destroy(), 200);
  if (request.url === "/whole") response.writeHead(429, { "x-mark": "\xe9" }).end("no");
  if (request.url === "/dropped") reset();
  if (request.url === "/cut") response.write("part", reset);
}).on("connection", (socket) => (latest = socket));
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
"""


def test_http2_failures_look_like_real_ones(tmp_path):
    (tmp_path / "agent.mjs").write_text(HTTP2_CLIENT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(["node", "-e", HTTP2_SERVER], **pipes) as server:
        try:
            base = f"http://127.0.0.1:{int(server.stdout.readline())}"
            urls = [f"{base}/{name}" for name in ("whole", "dropped", "cut", "silent")]
            urls.append(f"http://127.0.0.1:{free_port()}/refused")
            agent, relaying = Agent(("node", "agent.mjs", *urls), str(tmp_path)), Relaying()
            real = seen(agent)
            assert seen(agent, relaying, sandbox="real") == real
            assert seen(agent, Playing(), virtual_time=True) == real
        finally:
            server.kill()
        assert server.stderr.read().split() == ["sent"] * 8
    assert (real[0], real[-1]) == ([429, "é", "no", 0], ["ECONNREFUSED", 2])
    assert [(each.url, each.origin) for each in relaying.requests] == [
        (url, "agent.mjs:7") for url in urls
    ]
