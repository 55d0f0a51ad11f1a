"""Has the keeper build each run's namespaces, and holds them for as long as the run needs."""

import os
import socket
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from agentic_chaos.in_agent.forking import MAX_DESCRIPTORS
from agentic_chaos.in_agent.link import discovery, frames
from agentic_chaos.process.sandbox import layers, states
from agentic_chaos.process.sandbox.keeper import Keeper

_RESOLVER = "/etc/resolv.conf"
# In a trial our listeners must not take the port of a service on the real machine, nor one
# that `fetch` refuses to call.
_FIRST_PORT = 1001


class Namespaces(NamedTuple):
    upper: str
    """The layer that holds the run's changes."""
    earlier: str
    """The layer beneath it, which may not exist, with the files from before the clean run."""
    descriptors: list[int]
    names: socket.socket | None
    """Where a network of its own gets its DNS queries."""
    listeners: list[socket.socket]


class Builder:
    """`replaced` has the files that runs see in place of others. Raises OSError if none can run."""

    def __init__(
        self, keeper: Keeper, shelf: Path, regions: list[str], replaced: dict[str, str]
    ) -> None:
        self.regions = regions
        self._keeper = keeper
        self._shelf = shelf
        self._replaced = replaced
        self._in_memory = self._proven = False
        self._lock = threading.Lock()
        self._ordered: dict[str, Any] | None = None
        self._control = keeper.start_builder()
        (resolver := shelf.with_name("resolv.conf")).write_text("nameserver 127.0.0.1\n")
        self._own_resolver = {_RESOLVER: str(resolver)} if os.path.exists(_RESOLVER) else {}
        with self.for_trial(1, sealed=True):
            self._proven = True
        if not self.regions:
            raise OSError("no folder takes an overlay")
        keeper.view_of(shelf / "run").mkdir()
        with suppress(OSError):  # A tmpfs can hold an overlay's attributes from Linux 6.6.
            os.setxattr(keeper.view_of(shelf), "user.probe", b"")
            self._in_memory = True

    def start_from(self, earlier: Path) -> None:
        # An overlay's layers may not lie inside one another.
        layers.copy_layer(earlier, self._keeper.view_of(self._shelf / "earlier"))
        with self._lock:
            self._cancel()

    @contextmanager
    def for_trial(
        self, listeners: int, *, sealed: bool, hidden: Sequence[str] = ()
    ) -> Iterator[Namespaces]:
        """If `sealed`, whatever has no overlay is read-only. The `hidden` files lead nowhere."""
        with ExitStack() as held:
            top = self._shelf / "run"
            if not self._in_memory:
                top = Path(tempfile.mkdtemp(dir=self._shelf.parent))
                held.callback(states.remove, top)
            yield self._build(held, top, listeners, sealed, hidden)

    @contextmanager
    def for_real_run(self, top: Path) -> Iterator[Namespaces]:
        with ExitStack() as held:
            yield self._build(held, top, 0, False, ())

    def _build(
        self, held: ExitStack, top: Path, listeners: int, sealed: bool, hidden: Sequence[str]
    ) -> Namespaces:
        plan = {
            "top": str(top),
            "in_memory": top.parent == self._shelf,
            "regions": self.regions,
            "earlier": str(self._shelf / "earlier"),
            "sealed": sealed,
            "links": discovery.folder(),
            "replaced": self._replaced | (self._own_resolver if listeners else {}),
            "hidden": list(hidden),
            "ports": list(range(_FIRST_PORT, _FIRST_PORT + listeners)),
        }
        handed, outcome = self._fetch(plan)
        if not handed:
            raise OSError(outcome["error"])
        changes, *descriptors = handed[:4]
        for descriptor in (changes, *descriptors):
            held.callback(os.close, descriptor)
        sockets = [held.enter_context(socket.socket(fileno=n)) for n in handed[4:]]
        if self._proven and (bare := set(self.regions) - set(outcome["covered"])):
            raise OSError(f"{min(bare)} no longer takes an overlay")
        self.regions = outcome["covered"]
        upper = f"/proc/self/fd/{changes}/upper"
        earlier = str(self._keeper.view_of(self._shelf / "earlier"))
        return Namespaces(upper, earlier, descriptors, sockets[0] if sockets else None, sockets[1:])

    def _fetch(self, plan: dict[str, Any]) -> tuple[list[int], dict[str, Any]]:
        """The next trial's namespaces are built while this one runs."""
        with self._lock:
            if self._ordered != plan:
                self._cancel()
                frames.send(self._control, plan)
            built = self._receive()
            if plan["in_memory"]:
                frames.send(self._control, plan)
                self._ordered = plan
            return built

    def _cancel(self) -> None:
        for descriptor in self._receive()[0] if self._ordered else ():
            os.close(descriptor)

    def _receive(self) -> tuple[list[int], dict[str, Any]]:
        self._ordered = None
        handed = socket.recv_fds(self._control, 1, MAX_DESCRIPTORS)[1]
        return handed, frames.receive(self._control)
