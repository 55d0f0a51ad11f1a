"""An exception, as the link carries it."""

import sys
from typing import Any


def uncaught() -> dict[str, Any] | None:
    """The exception that is ending this process. Unlike an excepthook, this cannot be replaced."""
    error: Any = getattr(sys, "last_value", None)
    if error is None or isinstance(error, KeyboardInterrupt):
        return None
    from agentic_chaos.in_agent import stack

    if error.__traceback__ and any(stack.outwards(error.__traceback__.tb_frame.f_back)):
        return None  # It was caught: pytest, for one, leaves failures in `last_value`.
    return describe(error)


def describe(error: Any) -> dict[str, Any]:
    import traceback

    from agentic_chaos.in_agent import stack

    lines = list(traceback.walk_tb(error.__traceback__))
    text = "".join(traceback.format_exception(error))
    # A task group's wrapper says nothing of the cause.
    while type(error).__name__.endswith("ExceptionGroup"):
        error = error.exceptions[0]
        lines += traceback.walk_tb(error.__traceback__)
    message = str(traceback.TracebackException(type(error), error, None))
    own = stack.places(reversed(lines))
    return {"type": type(error).__name__, "message": message, "stack": own, "traceback": text}
