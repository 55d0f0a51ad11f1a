"""Serves a real, small language model through Chat Completions. It prints its port."""

import json
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

from transformers import pipeline

generate = pipeline("text-generation", "HuggingFaceTB/SmolLM2-135M-Instruct")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        said = generate(asked["messages"], max_new_tokens=30, do_sample=True, temperature=0.7)
        choice = {"index": 0, "message": said[0]["generated_text"][-1], "finish_reason": "stop"}
        body = json.dumps({"id": uuid.uuid4().hex, "model": "smol", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
