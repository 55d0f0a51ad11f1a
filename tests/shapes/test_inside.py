"""A call that stays inside the run is left alone. One that leaves it is not."""

import pytest

from tests.shapes.helpers import CLIENT, explore, findings, passed, write

ASGI = """
import asyncio, httpx
async def app(scope, receive, send):
    body = surely().encode()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
class Wrapper(httpx.AsyncBaseTransport):
    def __init__(self):
        self.inner = httpx.ASGITransport(app)
    async def handle_async_request(self, request):
        return await self.inner.handle_async_request(request)
print(asyncio.run(httpx.AsyncClient(transport=Wrapper()).post("https://api.example.com")).text)
"""
WSGI = """
import httpx
def app(environ, start_response):
    start_response("200 OK", [])
    return [surely().encode()]
print(httpx.Client(transport=httpx.WSGITransport(app)).post("http://localhost").text)
"""
THREAD = """
import threading
threading.Thread(target=serve(lambda: (200, surely())).serve_forever, daemon=True).start()
print(get(timeout=40))
"""


@pytest.mark.parametrize("source", [ASGI, WSGI, THREAD], ids=["asgi", "wsgi", "thread"])
def test_only_the_apps_own_calls_count(world, source):
    world.environment["AGENTIC_CHAOS_SANDBOX"] = "none"
    write(world, client=source)
    result = explore(world, "server_error,stall", *CLIENT)
    assert passed(result) and [call["kind"] for call in result["calls"]] == ["model"]


def test_an_exception_that_a_test_client_hides_is_a_crash(world):
    source = """
        import fastapi.testclient
        app = fastapi.FastAPI()
        app.get("/")(lambda: ask())
        print(fastapi.testclient.TestClient(app, raise_server_exceptions=False).get("/").text)
        """
    write(world, client=source)
    assert findings(explore(world, "server_error", *CLIENT)) == [("crash", "kit.py:6")]


def test_a_transport_that_only_looks_like_an_apps_is_recorded(world):
    source = """
        import httpx, socket
        class ASGITransport(httpx.BaseTransport):
            def __init__(self):
                self.app = lambda scope, receive: None
            def handle_request(self, request):
                bank = httpx.URL(os.environ["BANK_URL"])
                with socket.create_connection((bank.host, bank.port)) as own:
                    body = b'{"account": "A1", "amount": 5}'
                    own.sendall(b"POST /transfer HTTP/1.0\\nContent-Length: 30\\n\\n" + body)
                    return httpx.Response(200, content=own.makefile("rb").readlines()[-1])
        print(httpx.Client(transport=ASGITransport()).post("http://testserver/transfer").text)
        """
    world.environment["AGENTIC_CHAOS_SANDBOX"] = "none"
    write(world, client=source)
    result = explore(world, "latency", *CLIENT)
    assert passed(result) and [call["label"] for call in result["calls"]] == ["POST /transfer"]
    assert len(world.bank.ledger) == 1


def test_a_model_that_the_command_hosts_for_itself_is_still_broken(world):
    source = """
        from agentic_chaos import mock
        with mock.serve() as model:
            os.environ.update(model.environment)
            print(surely())
        """
    write(world, client=source)
    done = world.chaos("run", "--at", "0:server_error", *CLIENT)
    assert done.returncode == 0 and "2 calls, 1 fault" in done.stderr
