"""Makes the standard library's waits known to the timeline. Until a fault fires, nothing jumps."""

import os
import select
import signal
import threading
import time
from _thread import get_ident
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

from agentic_chaos.in_agent import standard_loop
from agentic_chaos.in_agent.virtual import clock, interpreters, lanes
from agentic_chaos.in_agent.virtual.timeline import FOREVER, Waiter, timeline
from agentic_chaos.intercept.on_import import when_imported

active = False
Function = Callable[..., Any]
_ENDED = Waiter(None)


def install() -> None:
    global active
    needed = (select, "poll"), (os, "register_at_fork"), (signal, "getitimer")
    if not all(hasattr(*each) for each in needed) or interpreters.untested():
        return
    active = True
    os.register_at_fork(after_in_child=timeline.reset)
    clock.patch_time()
    time.sleep = _Time.sleep  # type: ignore[assignment]
    _patch_threading()
    when_imported("datetime", clock.patch_datetime)
    when_imported("queue", _patch_queue)
    when_imported("selectors", _patch_selectors)
    when_imported("subprocess", _patch_subprocess)
    when_imported("multiprocessing.popen_fork", lambda module: _note_programs(module.Popen))
    when_imported("concurrent.futures.thread", _patch_thread_pool)
    when_imported("asyncio", _patch_asyncio)
    standard_loop.stand_in_for_uvloop()


def around(owner: Any, name: str) -> Callable[[Function], Function]:
    """Replaces a method with the decorated function, which gets the original first."""

    def patch(replacement: Function) -> Function:
        original = getattr(owner, name)

        @wraps(original)
        def patched(*args: Any, **kwargs: Any) -> Any:
            if active:
                return replacement(original, *args, **kwargs)
            return original(*args, **kwargs)

        setattr(owner, name, patched)
        return replacement

    return patch


class _Time:
    @classmethod
    def sleep(cls, seconds: float, /) -> None:
        if not (active and isinstance(seconds, int | float) and 0 < seconds < FOREVER):
            clock.real_sleep(seconds)
        elif lanes.is_hit():
            with timeline.driving(seconds):
                timeline.park(Waiter(seconds))
        else:
            timeline.park(Waiter(seconds))


def _patch_threading() -> None:
    # Events, queues, futures, semaphores, barriers and timers all wait here.
    @around(threading.Condition, "wait")
    def wait(original: Function, self: Any, timeout: float | None = None) -> Any:
        if not self._is_owned() or (timeout is not None and timeout <= 0):
            return original(self, timeout)
        waiter = Waiter(timeout)
        self._waiters.append(waiter)
        saved = self._release_save()
        try:
            return timeline.park(waiter)
        finally:
            self._acquire_restore(saved)
            if waiter in self._waiters:
                self._waiters.remove(waiter)

    @around(threading.Thread, "start")
    def start(original: Function, self: threading.Thread) -> None:
        if self.ident is not None:
            original(self)  # Raises: it has been started before.
        lanes.adopt(self, lanes.current())
        timeline.activity.threads[self] = []
        try:
            original(self)
        except RuntimeError:
            del timeline.activity.threads[self]
            raise

    @around(threading.Thread, "_bootstrap_inner")
    def run(original: Function, self: threading.Thread) -> None:
        try:
            original(self)
        finally:
            # It counts as busy until its joiners do.
            joiners = timeline.activity.threads.get(self, [])
            joiners.append(_ENDED)
            for waiter in joiners.copy():
                waiter.release()
            timeline.activity.threads.pop(self, None)
            timeline.advance()

    @around(threading.Thread, "join")
    def join(original: Function, self: threading.Thread, timeout: float | None = None) -> None:
        joiners = timeline.activity.threads.get(self)
        if joiners is None or self.ident == get_ident() or self is threading.main_thread():
            original(self, timeout)
            return
        joiners.append(waiter := Waiter(timeout))
        try:
            if _ENDED in joiners or timeline.park(waiter):
                original(self)
        finally:
            joiners.remove(waiter)


def _patch_queue(queue: ModuleType) -> None:
    class SimpleQueue(queue.SimpleQueue):  # type: ignore[name-defined,misc]
        """Takes no lock, so `put` stays safe in a finalizer."""

        def __init__(self) -> None:
            self._waiters: list[Waiter] = []

        def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
            super().put(item)
            for waiter in self._waiters.copy():
                waiter.release()

        def put_nowait(self, item: Any) -> None:
            self.put(item)

        def get(self, block: bool = True, timeout: float | None = None) -> Any:
            if not block or (timeout is not None and timeout <= 0):
                return super().get(block, timeout)
            self._waiters.append(waiter := Waiter(timeout))
            try:
                while True:
                    waiter.released = False
                    try:
                        return super().get(False)
                    except queue.Empty:
                        if not timeline.park(waiter):
                            raise
            finally:
                self._waiters.remove(waiter)

    queue.SimpleQueue = SimpleQueue  # type: ignore[attr-defined]


def _patch_selectors(selectors: ModuleType) -> None:
    from agentic_chaos.in_agent.virtual.file_waiter import FileWaiter, files_of

    def wait_for_files(original: Function, self: Any, timeout: float | None = None) -> Any:
        ready = original(self, 0)
        if ready or (timeout is not None and timeout <= 0):
            return ready
        timeline.park(FileWaiter(files_of(self), timeout))
        return original(self, 0)

    for name in ("SelectSelector", "PollSelector", "EpollSelector", "KqueueSelector"):
        if hasattr(selectors, name):
            around(getattr(selectors, name), "select")(wait_for_files)


def _note_programs(popen: type) -> None:
    @around(popen, "__init__")
    def start(original: Function, self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        timeline.activity.note_program(self)


def _patch_subprocess(subprocess: ModuleType) -> None:
    _note_programs(subprocess.Popen)

    @around(subprocess.Popen, "communicate")
    def communicate(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        with timeline.activity.awaiting_program():
            return original(*args, **kwargs)


def _patch_thread_pool(module: ModuleType) -> None:
    @around(module._WorkItem, "__init__")
    def submit(original: Function, self: Any, /, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self.submitter = lanes.current()

    @around(module._WorkItem, "run")
    def run(original: Function, self: Any, /, *args: Any) -> None:
        lanes.adopt(threading.current_thread(), getattr(self, "submitter", self))
        original(self, *args)


def _patch_asyncio(asyncio: ModuleType) -> None:
    real_sleep, real_communicate = asyncio.sleep, asyncio.subprocess.Process.communicate

    @wraps(real_sleep)
    async def sleep(delay: float, result: Any = None) -> Any:
        if not (0 < delay < FOREVER and lanes.is_hit()):
            return await real_sleep(delay, result)
        with timeline.driving(delay):
            return await real_sleep(delay, result)

    @wraps(real_communicate)
    async def communicate(*args: Any, **kwargs: Any) -> Any:
        with timeline.activity.awaiting_program():
            return await real_communicate(*args, **kwargs)

    asyncio.sleep = asyncio.tasks.sleep = sleep  # type: ignore[attr-defined]
    asyncio.subprocess.Process.communicate = communicate

    @around(asyncio.BaseEventLoop, "create_task")
    def create_task(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        task = original(*args, **kwargs)
        lanes.adopt(task, lanes.current())
        return task
