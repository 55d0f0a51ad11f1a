"""Tells the engine of each run of a local tool, and applies the fault that it chooses."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FunctionType
from typing import Any

from agentic_chaos.in_agent import stack, variables
from agentic_chaos.in_agent.tools import trampoline
from agentic_chaos.intercept import pacing
from agentic_chaos.protocols.http import FUNCTION_METHOD, LOCAL_TOOL_URL, Request
from agentic_chaos.protocols.steps import CANCEL_SECONDS, Handler, Perform

_MAX_DEPTH = 6
_MAX_ITEMS = 200
_running: ContextVar[bool] = ContextVar("running", default=False)


class ToolFailure(RuntimeError):
    pass


class LocalTool:
    def __init__(self, function: FunctionType, engine: Handler) -> None:
        self.names: set[str] = set()
        """One function may serve several tools."""
        self.original = trampoline.copy_of(function)
        self._engine = engine
        code = function.__code__
        self._origin = f"{stack.name_of(code.co_filename)}:{code.co_firstlineno}"
        trampoline.divert(function, self._acall if trampoline.is_async(function) else self._call)

    def _call(self, _: str, named: dict[str, Any], args: list[Any], kwargs: Any) -> Any:
        with self._as_a_call(named) as step:
            if step and step.fault == "cancel":
                pacing.current.sleep(CANCEL_SECONDS)
            result = self.original(*args, **kwargs)
            if step and "twice" in variables.hooks():
                with suppress(Exception):
                    self.original(*args, **kwargs)
            return result

    async def _acall(self, _: str, named: dict[str, Any], args: list[Any], kwargs: Any) -> Any:
        with self._as_a_call(named) as step:
            if step and step.fault == "cancel":
                await pacing.current.asleep(CANCEL_SECONDS)
            result = await self.original(*args, **kwargs)
            if step and "twice" in variables.hooks():
                with suppress(Exception):
                    await self.original(*args, **kwargs)
            return result

    @contextmanager
    def _as_a_call(self, named: dict[str, Any]) -> Iterator[Perform | None]:
        body = json.dumps({"names": sorted(self.names), "arguments": _plain(named, _MAX_DEPTH)})
        request = Request(FUNCTION_METHOD, LOCAL_TOOL_URL, [], body.encode(), (self._origin,))
        exchange = None if _running.get() else self._engine.open(request)
        step = exchange and exchange.send(None)
        if exchange is None or not isinstance(step, Perform):
            yield None
            return
        pacing.current.call_started()
        token, outcome, raised = _running.set(True), "", ""
        try:
            if step.fault == "tool_failure":
                outcome = "errored"
                raise ToolFailure("Tool execution failed")
            yield step
            if step.fault == "timeout_after_commit":
                outcome = "errored"
                raise TimeoutError("Call timed out")
        except BaseException as error:
            raised = type(error).__name__
            raise
        finally:
            _running.reset(token)
            if outcome:
                pacing.current.hit()
            with suppress(StopIteration):
                exchange.send((outcome, raised))


def _plain(value: Any, depth: int) -> Any:
    """As JSON. Below the first levels, an object is a part of the program and not an argument."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if abs(value) < float("inf") else str(value)
    if depth and isinstance(value, dict):
        items = list(value.items())[:_MAX_ITEMS]
        return {name: _plain(item, depth - 1) for name, item in items if isinstance(name, str)}
    if depth and isinstance(value, list | tuple):
        return [_plain(item, depth - 1) for item in value[:_MAX_ITEMS]]
    kind = type(value)
    is_record = hasattr(kind, "__dataclass_fields__") or hasattr(kind, "model_fields")
    if depth > _MAX_DEPTH // 2 and is_record:
        return _plain(getattr(value, "__dict__", None), depth)
    return str(value) if kind.__module__ in ("decimal", "datetime", "uuid", "pathlib") else None
