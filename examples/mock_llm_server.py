"""A stand-in model and a stand-in bank, for basic_agent.py. Both listen on loopback only."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agentic_chaos import mock

BALANCE = 1250.5
SCRIPT = [
    {"tool": "fetch_balance", "arguments": {"account": "main"}},
    "Your balance is {result.balance}",
]


class Bank(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps({"account": "main", "balance": BALANCE}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """Gives the base URLs of the model and of the bank."""
    with mock.serve(SCRIPT) as model, ThreadingHTTPServer(("127.0.0.1", 0), Bank) as bank:
        threading.Thread(target=bank.serve_forever, daemon=True).start()
        try:
            yield f"{model.url}/v1", f"http://127.0.0.1:{bank.server_port}"
        finally:
            bank.shutdown()


if __name__ == "__main__":
    with serving() as (model_url, bank_url), suppress(KeyboardInterrupt):
        print(f"python examples/basic_agent.py --model {model_url} --bank {bank_url}", flush=True)
        threading.Event().wait()
