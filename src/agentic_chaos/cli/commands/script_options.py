"""What `chaos run`, `agent run` and `contracts` take, and how they refuse it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from agentic_chaos.cli.commands.options import DryRun, Profile, ProfileFile, Save, option
from agentic_chaos.support.text import printable

Script = Annotated[Path, typer.Argument(metavar="SCRIPT", help="The Python file to run.")]
Arguments = Annotated[
    list[str] | None, typer.Argument(metavar="[-- ARGUMENTS]", help="The script's own arguments.")
]


class ScriptOptions(NamedTuple):
    inject: Annotated[str | None, option("Faults", "The session's faults.", "A,B")] = None
    profile: Profile = None
    profile_file: ProfileFile = Path("chaos.toml")
    dry_run: DryRun = False
    save: Save = None
    save_aios: Annotated[Path | None, option("Output", "Save the run as AIOS JSON.", "FILE")] = None


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    """These commands answer bad input as they have since 0.6: on stdout, with exit code 1."""
    try:
        yield
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {printable(str(error))}")
        raise typer.Exit(1) from error
