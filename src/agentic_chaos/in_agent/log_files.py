"""A log is not the agent's work. Where a trial has no files of its own, its log is dropped."""

import os
from typing import Any

from agentic_chaos.in_agent.link.client import Link
from agentic_chaos.intercept.on_import import when_imported


def watch_logs(link: Link, muted: bool) -> None:
    def patch(logging: Any) -> None:
        open_file = logging.FileHandler._open

        def opened(handler: Any) -> Any:
            link.tell("log", handler.baseFilename)
            return open(os.devnull, "a", encoding="utf-8") if muted else open_file(handler)

        logging.FileHandler._open = opened

    when_imported("logging", patch)
