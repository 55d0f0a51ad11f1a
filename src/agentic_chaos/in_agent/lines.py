"""Counts the runs of each of the agent's own lines. That slows it, so few runs ask for it."""

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from agentic_chaos.in_agent import news, stack

MAX_EVENTS = 300_000
CAUGHT = " caught"
"""Follows the name of a line to which an exception came."""
CUT_SHORT = "cut short"
"""Stands among the lines once counting has stopped."""
_NO_FAILURES = (StopIteration, StopAsyncIteration, GeneratorExit)


def count_lines(report: Callable[[], object]) -> None:
    """`report` sends any message, which carries the counts along."""
    ran, left, has_news = news.ran, MAX_EVENTS, False
    seen: set[str] = set()
    is_own, is_library = stack.is_own, set[str]()

    def count(name: str) -> None:
        nonlocal has_news
        ran[name] = ran.get(name, 0) + 1
        if name not in seen:
            seen.add(name)
            has_news = True

    def on_call(frame: FrameType, event: str, value: Any) -> Any:
        if (path := frame.f_code.co_filename) in is_library:
            return None
        if stack.is_library_file(path) or path.startswith("<frozen "):
            is_library.add(path)
        return in_own_code if is_own(frame) else None

    def in_own_code(frame: FrameType, event: str, value: Any) -> Any:
        nonlocal left, has_news
        if event == "line":
            count(stack.place(frame, frame.f_lineno))
        elif event == "exception" and not issubclass(value[0], _NO_FAILURES):
            return after_exception
        elif event == "return" and has_news:
            # A service or a helper may be ended before it has anything else to say.
            has_news = False
            report()
        left -= 1
        if left < 0:
            count(CUT_SHORT)
            report()
            sys.settrace(None)
        return in_own_code

    def after_exception(frame: FrameType, event: str, value: Any) -> Any:
        if event == "line":
            count(stack.place(frame, frame.f_lineno) + CAUGHT)
        return in_own_code(frame, event, value)

    threading.settrace(on_call)
    sys.settrace(on_call)
