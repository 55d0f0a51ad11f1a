"""The closed set of things that a fault can do to a Python call or stream, and the call drivers."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from agentic_chaos.chaos.effects import Delay
from agentic_chaos.chaos.hits import HitRecord, Site

if TYPE_CHECKING:
    from agentic_chaos.models.chaos_event import Outcome

Arguments = tuple[tuple[Any, ...], dict[str, Any]]

UNCHANGED: Any = object()
"""What an edit returns when it has nothing to change. The fault has then not fired."""


class Fail(NamedTuple):
    """Raise `error(message, event)` after some seconds."""

    error: Callable[[str, Any], BaseException]
    seconds: float = 0.0
    after_call: bool = False
    """True to call the target first and lose its result. Otherwise it is never called."""


class Skip(NamedTuple):
    """Return None. The target is never called."""


class EditArguments(NamedTuple):
    edit: Callable[[tuple[Any, ...], dict[str, Any]], Arguments]


class EditResult(NamedTuple):
    edit: Callable[[Any], Any]
    baseline: bool = True
    """Whether `trigger` and a fidelity judge get a copy of the clean result."""


class Injection(NamedTuple):
    """An effect on a call, and what its event will say."""

    effect: Delay | Fail | Skip | EditArguments | EditResult
    outcome: Outcome
    message: str
    detail: dict[str, Any]


class StreamEffect(NamedTuple):
    """Hold back the chunks numbered in `held`, or end the stream after `stop_after` chunks."""

    held: range = range(0)
    stop_after: int | None = None
    seconds: float = 0.0
    """The wait before each held chunk, and before stopping."""
    error: Callable[[str, Any], BaseException] | None = None
    """Raised on stopping. With none, the stream ends normally."""


class Injector:
    """One injection at one call. The two drivers differ only in how they wait and call."""

    __slots__ = ("_fault_type", "_injection", "_site", "baseline", "copy", "hit", "result")

    def __init__(self, fault_type: str, injection: Injection, site: Site) -> None:
        self._fault_type = fault_type
        self._injection = injection
        self._site = site
        self.hit: HitRecord | None = None
        """Set once the fault has fired."""
        self.copy: Callable[[Any], Any] | None = None
        """If set, it makes the `baseline`: a copy of the clean result, taken before any edit."""
        self.baseline: Any = None
        self.result: Any = None
        """The edited result."""

    def run(self, target: Callable[..., Any], arguments: Arguments) -> Any:
        if seconds := getattr(self._injection.effect, "seconds", 0):
            time.sleep(seconds)
        if (given := self._before(arguments)) is None:
            return None
        return self._after(target(*given[0], **given[1]))

    async def arun(self, target: Callable[..., Awaitable[Any]], arguments: Arguments) -> Any:
        if seconds := getattr(self._injection.effect, "seconds", 0):
            import asyncio

            await asyncio.sleep(seconds)
        if (given := self._before(arguments)) is None:
            return None
        return self._after(await target(*given[0], **given[1]))

    def _before(self, arguments: Arguments) -> Arguments | None:
        """What to call the target with, or None to leave it uncalled."""
        effect = self._injection.effect
        if isinstance(effect, Fail) and not effect.after_call:
            raise effect.error(self._injection.message, self._fire())
        if isinstance(effect, (EditResult, Fail)):
            return arguments
        if isinstance(effect, EditArguments):
            if (edited := effect.edit(*arguments)) is UNCHANGED:
                return arguments
            arguments = edited
        self._fire()
        return None if isinstance(effect, Skip) else arguments

    def _after(self, result: Any) -> Any:
        effect = self._injection.effect
        if isinstance(effect, Fail):
            raise effect.error(self._injection.message, self._fire())
        if not isinstance(effect, EditResult):
            return result
        if self.copy and effect.baseline:
            self.baseline = self.copy(result)
        if (edited := effect.edit(result)) is UNCHANGED:
            return result
        self._fire()
        self.result = edited
        return edited

    def _fire(self) -> HitRecord:
        _, outcome, message, detail = self._injection
        self.hit = HitRecord(self._fault_type, outcome, message, detail, self._site)
        return self.hit
