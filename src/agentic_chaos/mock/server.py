"""The offline model on a loopback port."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from aiohttp import web

from agentic_chaos.mock.provider import Provider
from agentic_chaos.mock.rewording import Rewording
from agentic_chaos.mock.script import ScriptSource, load_script
from agentic_chaos.protocols.encoding import MAX_DECODED_BYTES
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.providers.dialects import dialect_for
from agentic_chaos.support.serving import BACKLOG, listen, loop_thread

HOST = "127.0.0.1"


class Server(NamedTuple):
    url: str
    """With no path, as "http://127.0.0.1:8000"."""
    requests: list[Request]
    """All that it has received, in order."""

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point each SDK here. The keys stand in for real ones."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url,
            "ANTHROPIC_BEDROCK_BASE_URL": self.url,
            "OLLAMA_HOST": self.url,
            "OPENAI_API_KEY": "mock",
            "ANTHROPIC_API_KEY": "mock",
            "GEMINI_API_KEY": "mock",
        }


@contextmanager
def serve(
    script: ScriptSource | None = None,
    port: int = 0,
    *,
    keep_requests: bool = True,
    reword: bool = False,
) -> Iterator[Server]:
    """Run the offline model in a thread. Port 0 picks a free one."""
    provider = Provider(
        () if script is None else load_script(script), Rewording() if reword else None
    )
    with listen(HOST, port) as listener, loop_thread("agentic-chaos-mock") as run:
        server = Server(f"http://{HOST}:{listener.getsockname()[1]}", [])

        async def handle(incoming: web.Request) -> web.StreamResponse:
            url, headers = server.url + incoming.raw_path, list(incoming.headers.items())
            request = Request(incoming.method, url, headers, await incoming.read())
            if keep_requests:
                server.requests.append(request)
            return await _answer(provider, request, incoming)

        app = web.Application(client_max_size=MAX_DECODED_BYTES)
        app.router.add_route("*", "/{path:.*}", handle)
        runner = web.AppRunner(app, access_log=None, auto_decompress=False, shutdown_timeout=0.5)

        async def start() -> None:
            await runner.setup()
            await web.SockSite(runner, listener, backlog=BACKLOG).start()

        try:
            run(start())
            yield server
        finally:
            run(runner.cleanup())


async def _answer(
    provider: Provider, request: Request, incoming: web.Request
) -> web.StreamResponse:
    status, headers, body = provider.respond(request)
    dialect = dialect_for(request.method, request.url)
    if not (dialect and dialect.framing.recognises(headers)):
        return web.Response(status=status, headers=headers, body=body)
    stream = web.StreamResponse(status=status, headers=headers)
    with suppress(ConnectionError):  # Clients hang up mid-stream, above all under faults.
        await stream.prepare(incoming)
        for event in dialect.framing.parse(body):
            await stream.write(event.raw)
    return stream
