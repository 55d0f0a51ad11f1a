"""`agentic-chaos mock`."""

import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False)


@app.command()
def mock(
    port: Annotated[
        int, typer.Option(metavar="N", help="The port on 127.0.0.1; 0 picks a free one.")
    ] = 8000,
    script: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Steps to follow, as JSON or TOML.")
    ] = None,
    reword: Annotated[
        bool, typer.Option("--reword", help="Vary words, ids and order, as a real model does.")
    ] = False,
) -> None:
    """Serve an offline model that speaks the OpenAI, Anthropic and Gemini APIs."""
    from agentic_chaos.mock import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        serve(script, port, keep_requests=False, reword=reword) as server,
    ):
        typer.echo(f"# The offline model is at {server.url}. Ctrl-C stops it.")
        for name, value in server.environment.items():
            typer.echo(f"export {name}={value}")
        while True:
            time.sleep(3600)
