"""The clock behind injected waits.

Doors look `current` up each time that they use it, so a trial can swap in virtual time.
"""

import time
from contextlib import AbstractContextManager, nullcontext

_LONGEST_NAP = 86_400.0  # time.sleep refuses infinity
_NOTHING = nullcontext()


class Pacer:
    """Real time. `seconds` may be infinite."""

    def sleep(self, seconds: float) -> None:
        while seconds > _LONGEST_NAP:
            time.sleep(_LONGEST_NAP)
            seconds -= _LONGEST_NAP
        time.sleep(seconds)

    async def asleep(self, seconds: float) -> None:
        import asyncio

        if asyncio._get_running_loop() is not None:
            await asyncio.sleep(seconds)
        else:  # httpx also runs on Trio, and brings anyio with it
            import anyio

            await anyio.sleep(seconds)

    def call_started(self) -> None:
        """The current thread or task has begun a call."""

    def hit(self) -> None:
        """A fault has fired on the current thread's or task's call, so a backoff may follow."""

    def real_work(self) -> AbstractContextManager[None]:
        """Surrounds each real send and read, during which no time may be skipped."""
        return _NOTHING


current = Pacer()
