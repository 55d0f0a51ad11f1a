"""Keeping our own failures apart from the agent's."""

from agentic_chaos.protocols.steps import Handler

SLIPS = (AssertionError, AttributeError, LookupError, NameError, TypeError)
"""What our code raises by mistake, as when a library's internals have changed."""


class OwnBug(RuntimeError):
    """Our own code failed, and the call could not go on. The handler has been told."""


def blame(handler: Handler, error: Exception) -> Exception:
    """Report `error` as our bug, unless it is the breaker's. Returns what the client should get."""
    import traceback

    from agentic_chaos.safety import ChaosAbortedError

    if isinstance(error, ChaosAbortedError | OwnBug):
        return error
    summary = f"{type(error).__name__}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    where = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    handler.report_bug(summary + where)
    bug = OwnBug(f"This is a bug in agentic-chaos, not in your code: {summary}")
    bug.__cause__ = error
    return bug


class blaming_slips:
    """A block that applies `blame_if_ours` to SLIPS. A class, as it surrounds every call."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, SLIPS) and (bug := blame_if_ours(self._handler, error)) is not error:
            raise bug


def blame_if_ours(handler: Handler, error: Exception) -> Exception:
    """For code that also runs the agent's own transport: `blame` only what a door itself raised."""
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    module = trace.tb_frame.f_globals.get("__name__", "") if trace else ""
    return blame(handler, error) if module.startswith("agentic_chaos.intercept.") else error
