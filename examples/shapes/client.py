"""Two turns with the service. Usage: python client.py [PORT]"""

import sys

import httpx

TURNS = ("Where is order 1042?", "And when will it arrive?")


def converse(client):
    for text in TURNS:
        with client.stream("POST", "/chat/alice", json={"text": text}) as answer:
            for piece in answer.iter_text():
                print(piece, end="")
        print()


if __name__ == "__main__":
    port = sys.argv[1] if sys.argv[1:] else 8000
    converse(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300))
