"""The private level: each run has copy-on-write files, and each trial a network of its own."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

from agentic_chaos.in_agent.places import Places
from agentic_chaos.in_agent.sandbox import linux
from agentic_chaos.process.agent import Agent, Mode
from agentic_chaos.process.cell import Cell
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.sandbox import states
from agentic_chaos.process.sandbox.confined import try_writing
from agentic_chaos.process.sandbox.hooked import Sandbox
from agentic_chaos.process.sandbox.keeper import Keeper
from agentic_chaos.process.sandbox.namespaces import Builder, Namespaces
from agentic_chaos.process.sandbox.network import Diversion, Outside
from agentic_chaos.process.sandbox.private_cell import PrivateCell
from agentic_chaos.process.sandbox.regions import find_regions, unix_sockets
from agentic_chaos.process.sandbox.rules import Rules
from agentic_chaos.process.sandbox.syscalls import compiled_filter
from agentic_chaos.process.sandbox.trust import trust
from agentic_chaos.support.redact import Redactor


class Private(Sandbox):
    level = "private"
    sees_programs = True

    def __init__(self, agent: Agent, note: Callable[[str], None]) -> None:
        super().__init__()
        self._note = note
        with self._closed_on_failure():
            compiled_filter()
            self._state = self._resources.enter_context(closing(states.State.create()))
            (shelf := self._state.folder / "shelf").mkdir()
            self._keeper = self._resources.enter_context(closing(Keeper(shelf)))
            os.close(linux.copy_descriptor(self._keeper.pid, 0))
            self._outside = self._resources.enter_context(closing(Outside()))
            environment, cwd = agent.environment(), os.path.realpath(agent.cwd or ".")
            certificate = self._outside.authority.certificate
            self._trust, replaced = trust(certificate, self._state.folder, environment)
            words = chain(*agent.all_commands())
            named = filter(os.path.exists, (*environment.values(), *words))
            regions = find_regions([cwd, tempfile.gettempdir(), *named])
            self._builder = Builder(self._keeper, shelf, regions, replaced)
            self._try_writing_in(cwd)

    def cell(self, mode: Mode, notices: Notices, listeners: int) -> Cell:
        if mode.checkpointer:
            # It gets no filter, since its forks need their own. Files are then the only way out.
            sealed = self._builder.for_trial(listeners, sealed=True, hidden=unix_sockets())
            return PrivateCell(self._keeper, sealed, self._trust).cut_off()
        trial = self._builder.for_trial(listeners + 1, sealed=mode.refuses)
        namespaces = trial if mode.is_trial else self._landing_afterwards(notices)
        cell = PrivateCell(self._keeper, namespaces, self._trust)
        diversion = Diversion(cell.listener(), mode, notices, self._outside)
        cell.watch(Rules(mode, Places(None, self._builder.regions), notices, diversion), diversion)
        return cell

    def warm_cell(self) -> Cell:
        return PrivateCell(self._keeper, self._builder.for_trial(1, sealed=True), self._trust)

    def keep_earlier_files(self, recordings: Sequence[Path]) -> str | None:
        if not self._state.earlier.exists():
            return None
        self._state.keep_for(recordings)
        return self._state.folder.name

    def start_from(self, earlier_files: str) -> bool:
        if folder := states.earlier_files(earlier_files):
            self._builder.start_from(folder)
        return folder is not None

    @contextmanager
    def _landing_afterwards(self, notices: Notices) -> Iterator[Namespaces]:
        state = self._state
        state.begin(self._builder.regions)
        try:
            with self._builder.for_real_run(state.run) as namespaces:
                yield namespaces
        finally:
            state.land(self._note)
            # A trial asks an MCP server as it would any real service: with the write in place.
            for path in notices.served:
                states.remove(Path(f"{state.earlier}{path}"))

    def _try_writing_in(self, cwd: str) -> None:
        """Copying a folder into an overlay fails if it belongs to another user or group."""
        regions = self._builder.regions
        is_covered = os.access(cwd, os.W_OK) and not Places(None, regions).matter(cwd)
        path = os.path.join(cwd if is_covered else regions[0], self._state.folder.name)
        if not try_writing(self.cell(Mode(sandbox="trial"), Notices(Redactor()), 0), path):
            raise OSError(f"an overlay cannot take writes in {os.path.dirname(path)}")
