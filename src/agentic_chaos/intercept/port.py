"""What the driver needs from an HTTP library, the proxy or any other door."""

from collections.abc import Coroutine
from typing import Any, TypeVar

from agentic_chaos.intercept import pacing
from agentic_chaos.protocols.http import Head, Request
from agentic_chaos.protocols.steps import Cause

T = TypeVar("T")


class Dropped(ConnectionError):
    """An injected drop, at a door that shows it by closing a connection."""


class Port:
    """One call's way to its real service, and its client's way of failing."""

    timeout: float | None = None
    """The longest silence that the client accepts, where that is known."""

    timeout_message = ""
    """What a fault wants the timeout error to say, in place of the library's own words."""

    inside_client = True
    """Whether errors are raised in the client itself, as opposed to shown over a connection."""

    survives_cancellation = False
    """Whether the client may read on after one of its reads was cancelled."""

    _sleeper: Any = None

    async def send(self, request: Request | None) -> Head:
        """Make the real call, with `request` in place of the client's if given."""
        raise NotImplementedError

    async def read(self) -> bytes:
        """The next bytes of the real reply, encoded as its `Head` says, or b"" at its end."""
        raise NotImplementedError

    def exhausted(self) -> bool:
        """True if `read` is known to have nothing more. Some clients never ask for the end."""
        return False

    async def close(self) -> None:
        """Let go of the real reply, however much of it was read. Called once, after `send`."""

    async def sleep(self, seconds: float) -> None:
        import asyncio

        task = self._sleeper = asyncio._get_running_loop() and asyncio.current_task()
        try:
            await pacing.current.asleep(seconds)
        except asyncio.CancelledError:
            # `wake` forgets the sleeper. Any other cancellation is the client's own.
            if self._sleeper is task or getattr(task, "uncancel", int)():
                raise
            raise self.drop_error(True) from None
        finally:
            self._sleeper = None

    def wake(self) -> None:
        """Another task has closed the reply, which would end a real read at once."""
        sleeper, self._sleeper = self._sleeper, None
        if sleeper is not None:
            sleeper.cancel()

    def patience(self, silence: float) -> float | None:
        """How much longer the client will wait, after `silence` seconds of nothing."""
        timeout = self.timeout
        return None if timeout is None else timeout - silence

    def timeout_error(self) -> Exception:
        return TimeoutError(self.timeout_message or "timed out")

    def drop_error(self, mid_body: bool) -> Exception:
        return Dropped()

    def connect_error(self, reason: OSError) -> Exception:
        """What the client's library makes of a connection that could not be opened."""
        return reason

    def cause(self, error: Exception) -> Cause:
        """What an error from `send`, `read` or `sleep` means for the call."""
        return "timeout" if isinstance(error, TimeoutError) else "error"


class BlockingPort(Port):
    """A port whose coroutines block and never suspend, so that `run_blocking` can drive it."""

    async def sleep(self, seconds: float) -> None:
        pacing.current.sleep(seconds)


class StreamReaderPort(Port):
    """A port whose real reply has an `aiohttp.StreamReader` as its `content`."""

    real: Any = None

    async def read(self) -> bytes:
        data: bytes = await self.real.content.readany()
        return data

    def exhausted(self) -> bool:
        return bool(self.real.content.at_eof())

    async def close(self) -> None:
        self.real.release()  # which closes a connection that has part of a reply on it


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends. This lets sync and async doors share one driver."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise RuntimeError("A blocking port suspended.")
