"""The shop that the agent works for. Usage: python shop.py PORT

GET /orders/A7 reads an order. POST /refunds pays, once for each Idempotency-Key, and GET /refunds
lists what has been paid.
"""

import json
import sys
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

ORDER = {"order": "A7", "item": "teapot", "total": 120}
refunds = {}


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        pages = {"/orders/A7": ORDER, "/refunds": list(refunds.values())}
        if self.path not in pages:
            return self.send_error(404)
        return self.answer(pages[self.path])

    def do_POST(self):
        refund = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers.get("Idempotency-Key", uuid.uuid4())
        self.answer({"status": "refunded", **refunds.setdefault(key, refund)})

    def answer(self, value):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode() + b"\n")

    def log_message(self, *_):
        """Keeps the terminal free for the agent."""


HTTPServer(("127.0.0.1", int(sys.argv[1])), Shop).serve_forever()
