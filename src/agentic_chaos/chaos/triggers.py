"""Running a custom fault's own `trigger`, which is synchronous, around any call."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import copy_context
from functools import lru_cache
from typing import Any

from agentic_chaos.chaos.code_effects import Arguments
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.hits import HitRecord, Site

_OPTIONAL = ("call_args", "call_kwargs", "edge_id", "from_node", "to_node")


class Triggered:
    """The counterpart of `Injector` for a fault that overrides `trigger`."""

    def __init__(self, fault: BaseFault, site: Site) -> None:
        self._fault = fault
        self._site = site
        self.hit: HitRecord | None = None
        self.baseline: Any = None
        self.result: Any = None

    def run(self, target: Callable[..., Any], arguments: Arguments) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            if not (args or kwargs):
                args, kwargs = arguments
            return target(*args, **kwargs)

        trigger = self._fault.trigger
        offered = {"call_args": arguments[0], "call_kwargs": arguments[1], **self._site._asdict()}
        accepted = _accepted(getattr(trigger, "__func__", trigger))
        outcome = trigger(call, **{name: offered[name] for name in accepted})
        if outcome.event is not None:
            self.hit = HitRecord.of(outcome.event)
            self.baseline, self.result = outcome.baseline, outcome.result
        if outcome.raised is not None:
            raise outcome.raised
        return outcome.result

    async def arun(self, target: Callable[..., Awaitable[Any]], arguments: Arguments) -> Any:
        """`trigger` runs in a thread, and the target in the caller's own task.

        The thread is not from a pool, which nested calls would exhaust and then wait on for ever.
        """
        import asyncio
        from concurrent.futures import Future

        loop = asyncio.get_running_loop()
        requests: asyncio.Queue[tuple[Future[Any], Arguments] | None] = asyncio.Queue()
        verdict: Future[Any] = Future()
        caller_left: Future[None] = Future()

        def call_on_loop(*args: Any, **kwargs: Any) -> Any:
            reply: Future[Any] = Future()
            caller_left.add_done_callback(lambda _: reply.cancel())
            loop.call_soon_threadsafe(requests.put_nowait, (reply, (args, kwargs)))
            return reply.result()

        def work() -> None:
            try:
                verdict.set_result(self.run(call_on_loop, arguments))
            except BaseException as error:
                verdict.set_exception(error)
            with suppress(RuntimeError):  # The loop closed after the caller left.
                loop.call_soon_threadsafe(requests.put_nowait, None)

        threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
        try:
            while request := await requests.get():
                reply, (args, kwargs) = request
                try:
                    reply.set_result(await target(*args, **kwargs))
                except Exception as error:
                    reply.set_exception(error)
        finally:
            caller_left.set_result(None)
        return verdict.result()


@lru_cache(maxsize=256)
def _accepted(trigger: Callable[..., Any]) -> tuple[str, ...]:
    from agentic_chaos.support.signatures import accepted

    return ("step_id", "step_name", *accepted(trigger, _OPTIONAL))
