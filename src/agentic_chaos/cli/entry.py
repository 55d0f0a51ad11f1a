"""Where the `agentic-chaos` command starts."""

import gc
import sys

from agentic_chaos.cli.terminal import open_missing_streams, refusing_bad_input


def main() -> None:
    open_missing_streams()
    if sys.argv[1:2] == ["run"]:
        _run_directly(sys.argv[2:])
    from agentic_chaos.cli.main import app

    app()


def _run_directly(words: list[str]) -> None:
    """Exits, unless the words are for Typer to read."""
    gc.disable()  # Imports leave no garbage, so looking for it, now or at exit, only takes time.
    import agentic_chaos.runs.single  # noqa: F401
    from agentic_chaos.cli.options import flattened
    from agentic_chaos.cli.run_command import run
    from agentic_chaos.cli.shortcut import read_arguments

    gc.freeze()
    gc.enable()
    command = flattened(run)
    if given := read_arguments(command, words):
        try:
            with refusing_bad_input():
                command(**given)
        except KeyboardInterrupt:
            sys.exit(130)
