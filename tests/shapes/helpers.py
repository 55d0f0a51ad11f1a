"""A service and its client on the standard library, so that a search takes a second or two."""

import socket
import textwrap

_ASK = """\
import json, os, sys, time, urllib.error, urllib.request
def ask(timeout=30, text="Hello"):
    question = {"model": "m", "messages": [{"role": "user", "content": text}]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    reply = urllib.request.urlopen(url, json.dumps(question).encode(), timeout)
    return json.load(reply)["choices"][0]["message"]["content"]
def surely(timeout=30, text="Hello"):
    try:
        return ask(timeout, text)
    except OSError:
        time.sleep(1)
        return ask(timeout, text)
def get(timeout=None):
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{PORT}", timeout=timeout).read().decode()
    except urllib.error.HTTPError as error:
        return error.read().decode()
def serve(answer):
    from http.server import BaseHTTPRequestHandler, HTTPServer
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = answer()
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())
    return HTTPServer(("127.0.0.1", PORT), Handler)
"""
SOUND = "serve(lambda: (200, surely())).serve_forever()"
SERVE = ("--serve", "python service.py")
CLIENT = ("--", "python", "client.py")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def write(world, service=SOUND, client="print(get())", **others):
    """Each file has `ask`, `surely`, `get`, `serve` and `PORT` at hand. Returns the port."""
    port = free_port()
    (world.folder / "kit.py").write_text(f"PORT = {port}\n{_ASK}")
    for name, source in {"service": service, "client": client, **others}.items():
        text = "from kit import *\n" + textwrap.dedent(source).strip() + "\n"
        (world.folder / f"{name}.py").write_text(text)
    return port


def explore(world, faults, *words, input=None):
    """Its explore.json, and under "said" all that it printed."""
    done = world.chaos("explore", "--faults", faults, *words, input=input)
    said = done.stdout + done.stderr
    assert done.returncode in (0, 1, 3) and "itself failed" not in said, said
    return world.saved(".agentic-chaos/explore.json") | {"said": said}


def findings(result):
    return [(each["kind"], each["where"]) for each in result["findings"]]


def passed(result):
    assert (result["verdict"], result["inconclusive"]) == ("passed", []), result["said"]
    return result["trials"] > 0
