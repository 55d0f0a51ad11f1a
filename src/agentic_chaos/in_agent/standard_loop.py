"""uvloop keeps its own clock and raises no audit events. The standard loop does the same job."""

from typing import Any

from agentic_chaos.intercept.on_import import when_imported


def stand_in_for_uvloop() -> None:
    when_imported("uvloop", _replace_loop)


def _replace_loop(uvloop: Any) -> None:
    import asyncio

    uvloop.Loop = asyncio.SelectorEventLoop
