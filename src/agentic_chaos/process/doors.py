"""The ways by which one run's calls reach its handler."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack

from agentic_chaos.in_agent import variables
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.cell import Cell
from agentic_chaos.process.checkpoints import Said
from agentic_chaos.process.link_server import LinkServer
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.proxies import Proxies
from agentic_chaos.process.relaying import with_short_stalls
from agentic_chaos.protocols.steps import Handler

OpenProxies = Callable[[Handler, Cell], Proxies]


class Doors:
    def __init__(
        self, mode: Mode, cell: Cell, notices: Notices, open_proxies: OpenProxies | None
    ) -> None:
        self._mode = mode
        self._cell = cell
        self._notices = notices
        self._open_proxies = open_proxies
        self._link: LinkServer | None = None
        self._opened = ExitStack()

    def open(self, handler: Handler) -> dict[str, str]:
        """Returns the environment variables that lead the agent to them."""
        mode, cell, virtual = self._mode, self._cell, self._mode.virtual_time
        served = self._notices.inside.has_services
        on_real_clock = with_short_stalls(handler, mode.real_stall) if virtual else handler
        environment = dict(cell.variables)
        cell.open_door(on_real_clock)
        self._opened.callback(cell.close_door)
        if self._open_proxies:
            proxies = self._open_proxies(on_real_clock, cell)
            self._opened.callback(proxies.close)
            environment.update(proxies.variables)
            handler, on_real_clock = proxies.inside(handler), proxies.inside(on_real_clock)
        self._link = LinkServer(
            lambda virtual_time: handler if virtual_time else on_real_clock,
            self._notices,
            cell.listener(),
        )
        self._opened.callback(self._link.close)
        environment[variables.LINK] = self._link.address
        if virtual:
            environment[variables.PATIENCE] = str(mode.real_stall)
            environment[variables.CLOCK_AHEAD] = str(mode.clock_ahead)
        wanted = {"doors": True, "virtual": virtual, "profile": mode.profile, "served": served}
        wanted |= {"tools": mode.local_tools, "tests": mode.test is not None}
        wanted |= {"twice": mode.tools_twice, "disposable": mode.is_trial and cell.own_network}
        wanted |= {"hasty": mode.hasty, "imports": mode.warms, "lines": mode.lines > 0}
        if mode.lines:
            environment[variables.COUNTED_CALLS] = str(mode.lines)
        if mode.test:
            environment[variables.TEST] = mode.test
        environment[variables.HOOKS] = " ".join([*filter(wanted.get, wanted), *cell.hooks])
        return environment

    def hear_again(self, said: Iterable[Said]) -> None:
        assert self._link is not None
        self._link.hear_again(said)

    def mute(self) -> None:
        """Nothing more is answered, so no step can lead to a real call."""
        if self._link:
            self._link.muted = True

    def close(self) -> None:
        self._opened.close()
