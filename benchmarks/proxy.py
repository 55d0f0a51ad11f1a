"""The proxy's throughput and added latency, beside AgentGauntlet 0.2.0, aimock and nginx.

No fault fires. Needs Linux, wrk, nginx and npm.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.harness import environment, show
from benchmarks.servers import Server, free_port, our_proxy, running, upstream
from benchmarks.upstream import request_body
from tests.support.node import node_project

# The original listens on every interface, and has no option to say otherwise.
ON_LOOPBACK = """
import socket, sys
bind = socket.socket.bind
socket.socket.bind = lambda self, address: bind(self, ("127.0.0.1", address[1]))
from agentgauntlet.cli import main
main(sys.argv[1:])
"""

NGINX = """
daemon off; master_process off; pid nginx.pid;
events {{}}
http {{
  access_log off; client_body_buffer_size 1m; keepalive_requests 1000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
  scgi_temp_path .;
  upstream model {{ server {upstream}; keepalive 64; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_buffering off; proxy_buffer_size 64k; proxy_buffers 4 64k;
    }}
  }}
}}
"""

WRK = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = [==[{body}]==]
done = function(summary, latency)
  print("RESULT", summary.requests, summary.duration, latency:percentile(50), summary.errors.status)
end
"""


class Load(NamedTuple):
    requests: int
    rate: float
    median_ms: float
    cpu_us: float


def load(server: Server, size: int, connections: int, seconds: int) -> Load:
    """wrk's figures for bodies of `size` bytes each way, and the server's CPU time a request."""
    path = "/v1/chat/completions" if size == 2_000 else f"/size/{size}/v1/chat/completions"
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(WRK.format(body=request_body(size).decode()))
        script.flush()
        before = server.cpu_seconds()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script.name]
        output = subprocess.check_output([*command, server.url + path], text=True)
    requests, microseconds, latency, refused = map(
        int, re.findall(r"RESULT(.*)", output)[0].split()
    )
    if refused or not requests:
        raise SystemExit(f"{server.url} did not answer every request:\n{output}")
    cpu = (server.cpu_seconds() - before) / requests
    return Load(requests, requests / microseconds * 1e6, latency / 1000, cpu * 1e6)


def need(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        raise SystemExit(f"This benchmark needs {' and '.join(missing)} on the PATH.")


def start_peers(stack: ExitStack, model: Server) -> dict[str, Server]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

    def start(port: int, *command: object) -> Server:
        return stack.enter_context(running(command, port, folder))

    python = environment("original-agentgauntlet", "agentgauntlet==0.2.0")
    aimock = node_project("aimock", ("@copilotkit/aimock@1.44.0",)) / "node_modules/.bin/llmock"
    peers = {}
    port = free_port()
    options = "--upstream", model.url, "--port", port, "--probability", 0
    peers["AgentGauntlet"] = start(port, python, "-c", ON_LOOPBACK, "proxy", *options)
    port = free_port()
    options = "--proxy-only", "--provider-openai", model.url, "--log-level", "silent"
    peers["aimock"] = start(port, aimock, "-h", "127.0.0.1", "-p", port, "-f", folder, *options)
    port = free_port()
    configuration = folder / "nginx.conf"
    configuration.write_text(NGINX.format(upstream=model.url.removeprefix("http://"), port=port))
    peers["nginx"] = start(port, "nginx", "-e", "stderr", "-p", folder, "-c", configuration)
    return peers


def main() -> None:
    need("wrk", "nginx", "npm")
    seconds, rounds = (2, 1) if "--quick" in sys.argv else (3, 3)
    with ExitStack() as stack:
        model = stack.enter_context(upstream())
        servers = {"ours": stack.enter_context(our_proxy(model.url)), "direct": model}
        servers |= start_peers(stack, model)
        load(servers["aimock"], 2_000, 4, 2)  # lets its compiler warm up

        def measure(names: tuple[str, ...], size: int, connections: int) -> list[Load]:
            """Taken in turns, so that a busy spell on the machine falls on all alike."""
            turns = [
                [load(servers[name], size, connections, seconds) for name in names]
                for _ in range(rounds)
            ]
            return [
                Load(*map(median, zip(*runs, strict=True))) for runs in zip(*turns, strict=True)
            ]

        rows = []
        for size, target in (2_000, "10x"), (200_000, "4x"):
            ours, peer, _ = runs = measure(("ours", "AgentGauntlet", "nginx"), size, 32)
            what = f"{size // 1000} KB, 32 connections"
            rates = [f"{run.rate:,.0f}/s" for run in runs]
            rows.append([what, *rates, f"{ours.rate / peer.rate:.1f}x", target])
            costs = [f"{run.cpu_us:,.0f} us" for run in runs]
            rows.append(["  CPU a request", *costs, f"{peer.cpu_us / ours.cpu_us:.1f}x", ""])
        show("Proxy throughput", ["", "ours", "AgentGauntlet", "nginx", "ratio", "target"], rows)

        direct, *others = measure(("direct", "ours", "aimock", "nginx"), 2_000, 1)
        added = [run.median_ms - direct.median_ms for run in others]
        row = ["median, one connection", *(f"{ms:.2f} ms" for ms in added)]
        row += [f"{added[0] / added[1]:.2f}", "0.5 or less"]
        show("Latency that a proxy adds", ["", "ours", "aimock", "nginx", "ratio", "target"], [row])


if __name__ == "__main__":
    main()
