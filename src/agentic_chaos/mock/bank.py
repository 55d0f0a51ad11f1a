"""A tool service with a ledger, so that a repeated or wrong write can be seen where it lands.

GET /balance?account=A1 reads. POST /transfer {"account", "amount"} writes, once for each
Idempotency-Key.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from agentic_chaos.protocols.json_data import Json, dumps, load_object

OPENING_BALANCES = {"A1": 1250, "B2": 400}
_NO_SUCH_ACCOUNT = 404, {"error": "no such account"}


class Bank(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _BankHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ledger: list[Json] = []
        self._receipts: dict[str, Json] = {}
        self._lock = threading.Lock()

    def balance(self, account: str) -> tuple[int, Json]:
        if account not in OPENING_BALANCES:
            return _NO_SUCH_ACCOUNT
        paid = sum(entry["amount"] for entry in self.ledger if entry["account"] == account)
        return 200, {"account": account, "balance": OPENING_BALANCES[account] - paid}

    def transfer(self, order: Json, key: str | None) -> tuple[int, Json]:
        account, amount = str(order.get("account")), order.get("amount")
        if account not in OPENING_BALANCES:
            return _NO_SUCH_ACCOUNT
        if not isinstance(amount, int | float):
            return 422, {"error": "amount must be a number"}
        with self._lock:
            if key in self._receipts:
                return 200, self._receipts[key]
            self.ledger.append({"account": account, "amount": amount})
            receipt = {"status": "sent", "transfer": len(self.ledger), "amount": amount}
            if key:
                self._receipts[key] = receipt
        return 200, receipt


class _BankHandler(BaseHTTPRequestHandler):
    server: Bank
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # Clients hang up, above all under faults.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        order = load_object(self.rfile.read(int(self.headers.get("content-length", 0)))) or {}
        match self.command, url.path:
            case "GET", "/balance":
                status, answer = self.server.balance(dict(parse_qsl(url.query)).get("account", ""))
            case "POST", "/transfer":
                status, answer = self.server.transfer(order, self.headers["idempotency-key"])
            case _:
                status, answer = 404, {"error": "not found"}
        body = dumps(answer)
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET


@contextmanager
def serve(port: int = 0) -> Iterator[Bank]:
    with Bank(port) as bank:
        threading.Thread(target=bank.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield bank
        finally:
            bank.shutdown()
