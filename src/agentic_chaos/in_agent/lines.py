"""Counts the runs of each of the agent's own lines. That slows it, so few runs ask for it."""

import sys
import threading
from types import FrameType
from typing import Any

from agentic_chaos.in_agent import news, stack
from agentic_chaos.in_agent.link.client import Link
from agentic_chaos.protocols.http import Request

CUT_SHORT = "cut short"
"""Stands among the lines once counting has stopped."""
_MAX_EVENTS = 300_000
_NO_FAILURES = (StopIteration, StopAsyncIteration, GeneratorExit)


class LineCounter:
    """It stops after `calls` calls: a loop's later turns show nothing new."""

    def __init__(self, link: Link, calls: int) -> None:
        self._link = link
        self._on_request = link.on_request
        self._calls_left, self._events_left = calls, _MAX_EVENTS
        self._is_over = False
        self._libraries: set[str] = set()
        self._seen: set[str] = set()
        self._reported = 0

    def install(self) -> None:
        self._link.on_request = self._requesting
        threading.settrace(self._entering)
        sys.settrace(self._entering)

    def _requesting(self, request: Request) -> None:
        self._calls_left -= 1
        if self._calls_left < 0:
            self._stop()
        self._on_request(request)

    def _entering(self, frame: FrameType, event: str, value: Any) -> Any:
        if self._is_over:
            sys.settrace(None)
        elif (path := frame.f_code.co_filename) not in self._libraries:
            if stack.is_own(frame):
                return self._in_own_code
            if stack.is_library_file(path) or path.startswith("<frozen "):
                self._libraries.add(path)
        return None

    def _in_own_code(self, frame: FrameType, event: str, value: Any) -> Any:
        self._events_left -= 1
        if self._events_left < 0:
            self._stop()
        elif event == "line":
            self._count(stack.place(frame, frame.f_lineno))
        elif event == "exception" and not issubclass(value[0], _NO_FAILURES):
            return self._after_exception
        elif event == "return":
            self._report_new_lines()
        return self._in_own_code

    def _after_exception(self, frame: FrameType, event: str, value: Any) -> Any:
        if event == "line":
            self._count(f"{stack.place(frame, frame.f_lineno)} caught")
        return self._in_own_code(frame, event, value)

    def _count(self, name: str) -> None:
        news.ran[name] = news.ran.get(name, 0) + 1
        self._seen.add(name)

    def _report_new_lines(self) -> None:
        """A service or a helper may be ended before it has anything else to say."""
        if self._reported < len(self._seen):
            self._reported = len(self._seen)
            self._link.tell("ping")

    def _stop(self) -> None:
        self._is_over = True
        sys.settrace(None)
        self._count(CUT_SHORT)
        self._report_new_lines()
