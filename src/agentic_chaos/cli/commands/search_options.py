"""The options that `explore` and `replay` share."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from agentic_chaos.cli.commands.options import AllowEffects, Reset, option
from agentic_chaos.search.folder import DEFAULT_OUT


def _flag(panel: str, help: str, name: str) -> Any:
    return option(panel, help, None, name)


class TrialOptions(NamedTuple):
    deadline: Annotated[
        float, option("Judging", "How much later than the clean run a trial may end.", "SECONDS")
    ] = 120.0
    allow_effects: AllowEffects = False
    reset: Reset = None
    live: Annotated[
        bool, _flag("Search", "Ask the real model whatever the recording lacks.", "--live")
    ] = False
    max_live_calls: Annotated[
        int, option("Safety", "Calls to the real model, for all trials together.", "N")
    ] = 100
    offline: Annotated[bool, _flag("Safety", "No trial calls the real model.", "--offline")] = False
    no_fork: Annotated[bool, _flag("Search", "Start every trial afresh.", "--no-fork")] = False
    real_time: Annotated[
        bool, _flag("Search", "Sit through stalls and backoff.", "--real-time")
    ] = False
    out: Annotated[Path, option("Output", "The folder for results.", "DIR")] = Path(DEFAULT_OUT)
    recording: Annotated[
        Path | None, option("Search", "Start from this recording, and add to it.", "FILE")
    ] = None
