import socket
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from mcp import StdioServerParameters

from tests.mcp_door.teller import build
from tests.support.running import CHAOS

HERE = Path(__file__).parent
TELLER = str(HERE / "teller.py")
GENERATIONS = ["auto", "legacy"]


def teller(log, wrapper_options=None):
    command = [sys.executable, TELLER, str(log)]
    if wrapper_options is not None:
        command = [*CHAOS, "mcp", *wrapper_options, "--", *command]
    return StdioServerParameters(command=command[0], args=command[1:])


def logged(log):
    return log.read_text().splitlines() if log.exists() else []


@contextmanager
def over_http(log, middleware=lambda app: app):
    def note(line):
        with open(log, "a") as file:
            print(line, file=file)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        app = middleware(build(note).streamable_http_app())
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
