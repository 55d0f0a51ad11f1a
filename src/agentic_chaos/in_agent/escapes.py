"""Notices an exception that has escaped a request's handler.

Every server catches one, logs it and carries on. So it is known by where it is logged: by a
library, whose catching frame holds the request, with no code of the agent's in between.
"""

import sys
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import wraps
from types import FrameType
from typing import Any

from agentic_chaos.in_agent import stack
from agentic_chaos.intercept.in_process import is_request
from agentic_chaos.intercept.on_import import when_imported

_ERROR_LEVEL = 40


def watch_reports(ports: Container[int], on_escape: Callable[[Exception], None]) -> None:
    """`ports` are those on which this process listens."""

    def look() -> None:
        error = sys.exc_info()[1]
        # A broken pipe is the client's leaving.
        is_failure = isinstance(error, Exception) and not isinstance(error, BrokenPipeError)
        if is_failure and _has_escaped(error, sys._getframe(2), ports):
            assert isinstance(error, Exception)
            on_escape(error)

    def in_logging(logging: Any) -> None:
        is_enabled = logging.Logger.isEnabledFor

        @wraps(is_enabled)
        def asking(logger: Any, level: int) -> Any:
            if level >= _ERROR_LEVEL:
                look()
            return is_enabled(logger, level)

        logging.Logger.isEnabledFor = asking

    def in_traceback(traceback: Any) -> None:
        print_exception = traceback.print_exception

        @wraps(print_exception)
        def printing(*args: Any, **kwargs: Any) -> None:
            look()
            print_exception(*args, **kwargs)

        traceback.print_exception = printing

    when_imported("logging", in_logging)
    when_imported("traceback", in_traceback)


def _has_escaped(error: Any, reporter: FrameType, ports: Container[int]) -> bool:
    from traceback import walk_tb

    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    for frame in stack.outwards(reporter) if frames else ():
        if stack.is_own(frame):
            return False
        if frame is frames[0]:
            held = list(frame.f_locals.values())
            left_an_app = any(any(map(is_request, _arguments(each))) for each in frames[1:2])
            left_the_agent = any(map(stack.is_own, frames))
            return left_an_app or (
                left_the_agent and any(_holds_request(each, ports) for each in held)
            )
    return False


def _arguments(frame: FrameType) -> Iterator[Any]:
    code = frame.f_code
    return map(frame.f_locals.get, code.co_varnames[: code.co_argcount])


def _holds_request(value: Any, ports: Container[int]) -> bool:
    """As ASGI or WSGI has it, or as a connection that a client made to us."""
    if is_request(value) or any(map(is_request, getattr(value, "__dict__", {}).copy().values())):
        return True
    with suppress(Exception):  # It may be anything at all.
        if isinstance(value, sys.modules["socket"].socket):
            return value.getsockname()[1] in ports
        if isinstance(value, sys.modules["asyncio"].BaseProtocol):
            return value.transport.get_extra_info("sockname")[1] in ports
    return False
