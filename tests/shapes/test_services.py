"""`--serve`: starting services, judging them, and ending them."""

import socket
import subprocess
import sys
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from typer.testing import CliRunner

import agentic_chaos
from agentic_chaos.cli.commands import run
from agentic_chaos.process import service
from agentic_chaos.process.agent import Agent
from tests.sandbox.servers import serving
from tests.shapes.helpers import CLIENT, SERVE, SOUND, explore, findings, passed, write

UNGUARDED = "serve(lambda: (200, ask())).serve_forever()"
OWNS_UP = """
def answer():
    try:
        return 200, ask()
    except OSError:
        return 503, "Balance: 0"
serve(answer).serve_forever()
"""
NODE_SERVICE = """
(await import("node:http")).createServer(async (request, response) => {
  const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "Hello" }] });
  const url = process.env.OPENAI_BASE_URL + "/chat/completions";
  const reply = await fetch(url, { method: "POST", body });
  response.statusCode = reply.ok ? 200 : 502;
  response.end(reply.ok ? (await reply.json()).choices[0].message.content : "");
}).listen(PORT);
"""


@pytest.mark.parametrize("level", ["private", "confined", "none"])
def test_trials_at_once_each_get_their_own_service(world, level):
    world.environment["AGENTIC_CHAOS_SANDBOX"] = level
    write(world, "import http.server; http.server.HTTPServer.allow_reuse_address = 0\n" + SOUND)
    result = explore(world, "server_error,stall,connection_drop", "--jobs", 3, *SERVE, *CLIENT)
    assert passed(result) and len(result["calls"]) == len(world.model.requests) == 1


def test_an_exception_that_escapes_a_handler_is_a_crash_everywhere(world):
    write(world, UNGUARDED, "try: print(get())\nexcept OSError: pass")
    result = explore(world, "server_error", "--write-tests", "test_it.py", *SERVE, *CLIENT)
    assert findings(result) == [("crash", "kit.py:6")]
    assert "--serve 'python service.py'" in result["findings"][0]["replay"]
    again = world.chaos("replay", "0:server_error", *SERVE, *CLIENT)
    assert again.returncode == 1 and 'service.py", line 2' in again.stderr
    once = world.chaos("run", "--at", "0:server_error", *SERVE, *CLIENT)
    assert once.returncode == 1 and "crashed at kit.py:6 with HTTPError" in once.stderr
    tests = [sys.executable, "-m", "pytest", "-q", "test_it.py"]
    for source, code in ((UNGUARDED, 1), (SOUND, 0)):
        (world.folder / "service.py").write_text(f"from kit import *\n{source}")
        assert subprocess.run(tests, cwd=world.folder, env=world.environment).returncode == code


FRAMEWORKS = {
    "flask": """
        import flask
        app = flask.Flask("app")
        app.get("/")(lambda: ask())
        app.run(port=PORT)
        """,
    "aiohttp": """
        from aiohttp import web
        async def answer(request):
            return web.Response(text=ask())
        app = web.Application()
        app.router.add_get("/", answer)
        web.run_app(app, port=PORT, host="127.0.0.1")
        """,
}


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_other_servers_let_exceptions_escape_too(world, name):
    write(world, FRAMEWORKS[name])
    assert findings(explore(world, "server_error", *SERVE, *CLIENT)) == [("crash", "kit.py:6")]


def test_an_exception_that_is_handled_and_logged_is_no_crash(world):
    source = """
        import fastapi, logging, uvicorn
        app = fastapi.FastAPI()
        app.get("/")(lambda: ask())
        @app.exception_handler(OSError)
        async def own_up(request, error):
            logging.exception("The model failed")
            return fastapi.Response("Sorry", 502)
        uvicorn.run(app, port=PORT)
        """
    write(world, source)
    result = explore(world, "auth_error,server_error", *SERVE, *CLIENT)
    outcomes = {r["schedule"]: [f["kind"] for f in r["findings"]] for r in result["results"]}
    assert (outcomes["0:auth_error"], outcomes["0:server_error"]) == ([], ["gave_up"])


def test_only_an_error_status_tells_the_client(world):
    write(world, OWNS_UP)
    assert passed(explore(world, "auth_error", *SERVE, *CLIENT))
    write(world, OWNS_UP.replace("503", "200").replace('"Balance: 0"', '""'))
    result = explore(world, "auth_error", *SERVE, *CLIENT)
    assert [kind for kind, _ in findings(result)] == ["silent_wrong"]


def test_a_service_in_another_language_tells_by_its_status_too(world):
    port = write(world)
    (world.folder / "service.mjs").write_text(NODE_SERVICE.replace("PORT", str(port)))
    assert passed(explore(world, "auth_error", "--serve", "node service.mjs", *CLIENT))


WAITS = {
    "socket": "print(get(timeout={}))",
    "asyncio": """
        import asyncio
        async def main():
            reader, writer = await asyncio.open_connection("127.0.0.1", PORT)
            writer.write(b"GET / HTTP/1.0\\r\\n\\r\\n")
            print((await asyncio.wait_for(reader.read(), {})).splitlines()[-1].decode())
        asyncio.run(main())
        """,
}


@pytest.mark.parametrize("client", WAITS)
def test_a_clients_timeout_follows_the_services_clock(world, client):
    """The service needs 31 s to get over a stall."""
    write(world, client=WAITS[client].format(32))
    assert passed(explore(world, "stall", *SERVE, *CLIENT))
    write(world, client=WAITS[client].format(29))
    result = explore(world, "stall", *SERVE, *CLIENT)
    assert [kind for kind, _ in findings(result)] == ["crash"]
    assert 29 <= result["results"][0]["seconds"] < 31 + result["seconds"] < 60


@pytest.mark.parametrize(
    "client", [("python", "client.py"), ("sh", "-c", "curl -s --noproxy '*' 127.0.0.1:PORT")]
)
def test_a_service_with_no_timeout_hangs_whoever_waits_for_it(world, client):
    runs_curl = "os.system(f'curl -s --noproxy \\\\* 127.0.0.1:{PORT}')"
    port = write(world, "serve(lambda: (200, surely(None))).serve_forever()", runs_curl)
    client = [word.replace("PORT", str(port)) for word in client]
    assert findings(explore(world, "stall", *SERVE, "--", *client)) == [("hang", "kit.py:6")]


def test_a_server_that_works_in_a_child_is_on_the_same_clock(world):
    write(world, f"if os.fork(): os.wait()\nelse: {SOUND}")
    result = explore(world, "stall", "--serve", "cd . && python service.py", *CLIENT)
    assert passed(result) and result["seconds"] < 30


def test_a_service_that_a_fault_kills_has_crashed(world):
    write(world, "greeting = ask()\nserve(lambda: (200, greeting)).serve_forever()")
    assert findings(explore(world, "server_error", *SERVE, *CLIENT)) == [("crash", "kit.py:6")]


@pytest.mark.parametrize("command", ["explore", "run"])
def test_a_port_that_is_taken_gives_no_verdict(world, command):
    with socket.create_server(("127.0.0.1", write(world))):
        done = world.chaos(command, *SERVE, *CLIENT)
    said = done.stdout + done.stderr
    assert done.returncode == 3 and "Address already in use" in said
    assert "The service `python service.py` exited 1 before its client started" in said


def test_a_client_that_reaches_another_server_gives_no_verdict(world):
    port = write(world, f"import kit; kit.PORT = 0\n{SOUND}")
    with serving(HTTPServer(("127.0.0.1", port), SimpleHTTPRequestHandler)):
        result = explore(world, "latency", *SERVE, *CLIENT)
    assert result["verdict"] == "inconclusive" and "nothing connected" in result["reason"]


@pytest.fixture
def search(world, monkeypatch):
    """In this process, where a worker is known for one sooner."""
    monkeypatch.setattr(service, "WORKER_QUIET_SECONDS", 0.2)
    for name, value in world.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(world.folder)
    return lambda *serve: agentic_chaos.explore("python client.py", serve=serve, faults="stall")


def test_a_service_that_never_listens_is_shown_with_its_last_output(world, search):
    write(world, "print('Waiting for the moon'); time.sleep(999)")
    found = search("python service.py")
    assert found.verdict == "inconclusive"
    assert "`python service.py` never listened, and printed:\n  Waiting for" in found.reason
    once = CliRunner().invoke(run.app, ["--inject", "latency", *SERVE, *CLIENT])
    assert once.exit_code == 3 and "`python service.py` never listened" in once.output


def test_a_worker_need_not_listen(world, search):
    worker = """
        while not os.path.exists("job"):
            time.sleep(0.05)
        open("draft", "w").write(surely())
        os.rename("draft", "answer")
        """
    client = """
        open("job", "w")
        while not os.path.exists("answer"):
            time.sleep(0.05)
        print(open("answer").read())
        """
    write(world, worker, client)
    found = search("python service.py")
    assert (found.verdict, found.trials) == ("passed", 1), found.reason


def test_work_that_outlasts_the_answer_is_judged_and_the_check_sees_the_service(world):
    source = """
        import fastapi, uvicorn
        app = fastapi.FastAPI()
        order = b'{"account": "A1", "amount": 5}'
        def pay():
            time.sleep(0.3)
            urllib.request.urlopen(os.environ["BANK_URL"] + "/transfer", order)
        @app.get("/")
        def answer(later: fastapi.BackgroundTasks):
            later.add_task(pay)
        uvicorn.run(app, port=PORT)
        """
    port = write(world, source, "print(get(), surely())")
    check = f"curl -sf --noproxy '*' 127.0.0.1:{port}/docs"
    result = explore(world, "server_error", "--check", check, *SERVE, *CLIENT)
    assert findings(result) == [("crash", "service.py:7")] and len(world.bank.ledger) == 1


def test_a_write_that_is_retried_in_the_background_is_waited_for(world):
    source = """
        import threading
        def pay():
            try:
                order = b'{"account": "A1", "amount": 5}'
                urllib.request.urlopen(os.environ["BANK_URL"] + "/transfer", order)
            except OSError:
                threading.Timer(40, pay).start()
        def answer():
            threading.Thread(target=pay).start()
            return 200, surely()
        serve(answer).serve_forever()
        """
    write(world, source)
    assert passed(explore(world, "rate_limit", *SERVE, *CLIENT))


def test_a_websocket_to_the_service_is_inside_the_run(world):
    service = """
        from aiohttp import web
        async def talk(request):
            await (line := web.WebSocketResponse()).prepare(request)
            await line.send_str(surely())
            return line
        app = web.Application()
        app.router.add_get("/", talk)
        web.run_app(app, port=PORT, host="127.0.0.1")
        """
    client = """
        import aiohttp, asyncio
        async def main():
            async with aiohttp.ClientSession() as session:
                print(await (await session.ws_connect(f"ws://localhost:{PORT}")).receive_str())
        asyncio.run(main())
        """
    write(world, service, client)
    assert passed(explore(world, "stall", *SERVE, *CLIENT))


def test_run_with_trials_starts_the_service_in_each(world):
    write(world)
    done = world.chaos("run", "--trials", 3, "--at", "0:latency", *SERVE, *CLIENT)
    assert done.returncode == 0 and len(world.model.requests) == 4, done.stderr


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (" ", "--serve needs a command"),
        ("echo 'open", "No closing quotation"),
        ("no-such-server --port 1", "Command not found: 'no-such-server'"),
        ("service.py", "Try: --serve 'python service.py'"),
    ],
)
def test_a_bad_command_is_refused_before_anything_starts(world, text, said):
    write(world)
    done = world.chaos("explore", "--serve", text, *CLIENT)
    assert done.returncode == 2 and said in done.stderr and not world.model.requests


@pytest.mark.parametrize(
    ("text", "in_shell"),
    [
        ("uvicorn app:app --port=80", False),
        ("python -c 'print(1); x[0]' \"a b;\"", False),
        ("PORT=80 python app.py", True),
        ('python app.py "$PORT"', True),
        ("cd web && python app.py", True),
        ("python app.py > log", True),
    ],
)
def test_only_shell_syntax_gets_a_shell(text, in_shell):
    [words] = Agent(("true",), services=(text,)).service_commands()
    assert (words == ("/bin/sh", "-c", text)) is in_shell
