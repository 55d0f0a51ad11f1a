"""The handler inside an agent, which passes everything on to the process that launched it."""

import os
from collections.abc import Callable
from typing import Any

from agentic_chaos.in_agent import variables
from agentic_chaos.in_agent.link.pool import ConnectionPool
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.steps import Exchange, Handler

_NOTICE_FIELDS = {
    "ping": (),
    "started": ("main",),
    "real_clock": ("interpreter",),
    "variable": ("name", "value"),
    "imports": ("imports",),
    "checkpoint": (),
    "mark": ("success", "reason"),
    "effect": ("kind", "target", "where", "blocked"),
    "dialling": ("inode",),
    "log": ("path",),
    "listening": ("host", "port"),
    "connecting": ("host", "port"),
    "answered": ("status",),
    "escaped": ("crash",),
    "test": ("running", "skipped_test"),
    "exiting": ("crash", "profile"),
    "bug": ("description",),
    "uncovered": ("description",),
}


class Link:
    def __init__(self, address: str) -> None:
        self.pool = ConnectionPool(address)
        self.on_virtual_time: Callable[[], bool] = lambda: False
        """Whether the calling thread or task is on a clock that can jump."""
        self.on_request: Callable[[Request], None] = lambda request: None
        self.on_untouched: Callable[[Request], None] = lambda request: None
        """For a request that the launcher leaves alone, as it does those inside the run."""

    def open(self, request: Request) -> Exchange | None:
        # Every Python under the command loads this file, and many never make a call.
        from agentic_chaos.in_agent.link.exchange import open_exchange

        self.on_request(request)
        exchange = open_exchange(self.pool, request, self.on_virtual_time())
        if exchange is None:
            self.on_untouched(request)
        return exchange

    def report_bug(self, description: str) -> None:
        self.tell("bug", description)

    def report_uncovered(self, description: str) -> None:
        self.tell("uncovered", description)

    def is_inside(self, host: str, port: int) -> bool:
        """Whether a connection that is about to be made stays inside the run."""
        return bool((self.ask("connecting", host, port) or {}).get("inside"))

    def tell(self, topic: str, *details: Any) -> bool:
        """Send a notice. True once the launcher has it, or False if the launcher is gone."""
        return self.ask(topic, *details) is not None

    def ask(self, topic: str, *details: Any) -> dict[str, Any] | None:
        """The launcher's reply, or None if it is gone."""
        fields = dict(zip(_NOTICE_FIELDS[topic], details, strict=True))
        try:
            connection = self.pool.take()
            reply: dict[str, Any] = self.pool.ask(connection, topic, **fields)
        except (OSError, ValueError):
            return None
        self.pool.give_back(connection)
        return reply


_links: dict[str, Link] = {}


def link_to(address: str) -> Link:
    for link in _links.values():
        if link.pool.address == address:
            return link
    return _links.setdefault(address, Link(address))


def connect(address: str | None = None) -> Handler | None:
    """The engine of the `run` or `explore` that this process is under, if there is one."""
    address = address or os.environ.get(variables.LINK)
    return link_to(address) if address else None


def ancestors_address() -> str | None:
    """The address of the run that this process is under, for when the environment doesn't say."""
    from agentic_chaos.in_agent.link.discovery import ancestors_addresses

    return next((found for found in ancestors_addresses() if link_to(found).tell("ping")), None)


def mark(success: bool, reason: str | None = None) -> None:
    """Tell `run` or `explore` how the agent judges its own work. Elsewhere, do nothing."""
    if address := os.environ.get(variables.LINK):
        link_to(address).tell("mark", bool(success), "" if reason is None else f"{reason!s}")
