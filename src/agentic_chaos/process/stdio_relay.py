"""Bridges an MCP client and its stdio server for a hook that only carries their bytes."""

import asyncio
import selectors
from collections.abc import Callable
from typing import Any

from agentic_chaos.intercept.mcp.bridge import Bridge
from agentic_chaos.process.relaying import Relaying, with_steps_changed
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.steps import Exchange, Handler, Hit, Step

Message = dict[str, Any]


class _NeverWaits(selectors.SelectSelector):
    def __init__(self, on_idle: Callable[[float | None], None]) -> None:
        super().__init__()
        self._on_idle = on_idle

    def select(self, timeout: float | None = None) -> list[Any]:
        if timeout != 0:
            self._on_idle(timeout)
        return []


class _SteppedLoop(asyncio.SelectorEventLoop):
    """Goes by the hook's clock, and leaves the waiting to the hook."""

    def __init__(self) -> None:
        super().__init__(_NeverWaits(self._pause))
        self._now = 0.0
        self._wait: float | None = None

    def time(self) -> float:
        return self._now

    def step(self, now: float, action: Callable[[], None]) -> float | None:
        """Runs until all is idle. Gives the seconds after which there is more to do, if ever."""
        self._now = max(self._now, now)
        self.call_soon(action)
        self.run_forever()
        return self._wait

    def _pause(self, seconds: float | None) -> None:
        self._wait = seconds
        self.stop()


class StdioRelay:
    """It is the real server's `Pipes` too. docs/link.md describes the `mcp` message."""

    def __init__(self, name: str, handler: Handler) -> None:
        self._loop = _SteppedLoop()
        self._orders: list[Message] = []
        self._was_hit = False
        self._from_server: asyncio.Queue[bytes] = asyncio.Queue()

        def open_exchange(request: Request) -> Exchange | None:
            exchange = handler.open(request)
            return exchange and with_steps_changed(exchange, self._note)

        noting = Relaying(handler, open_exchange)
        self._bridge = Bridge(name, lambda: noting, self, lambda data: self._order("show", data))

    def reply_to(self, message: Message) -> Message:
        def take() -> None:
            if "from_client" in message:
                self._bridge.feed(message["from_client"], tuple(message.get("stack", ())))
            if "from_server" in message:
                self._from_server.put_nowait(message["from_server"])

        wait = self._loop.step(message["now"], take)
        orders, hit, self._orders, self._was_hit = self._orders, self._was_hit, [], False
        awaited = self._bridge.upstream.is_awaited
        return {"orders": orders, "wait": wait, "hit": hit, "awaits_server": awaited}

    def hang_up(self) -> None:
        """Ends every open exchange."""
        for task in asyncio.all_tasks(self._loop):
            task.cancel()
        self._loop.step(0, lambda: None)
        self._loop.close()

    async def start(self) -> None:
        self._order("start")

    async def write(self, data: bytes) -> None:
        self._order("write", data)

    async def read(self) -> bytes:
        return await self._from_server.get()

    async def close_input(self) -> None:
        self._order("close")

    def _order(self, order: str, data: bytes = b"") -> None:
        self._orders.append({"order": order, "data": data})

    def _note(self, step: Step) -> Step:
        self._was_hit |= isinstance(step, Hit)
        return step
