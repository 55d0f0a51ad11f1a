"""Gives each change of state to the tool that was running, or to the program between tools."""

from collections.abc import Collection, Iterator
from threading import RLock
from typing import NamedTuple

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.chaos.local_tools import KnownTools, fingerprint_of, latest_replies
from agentic_chaos.chaos.watch import Ledger
from agentic_chaos.protocols.json_data import loads
from agentic_chaos.trials.state.tracking import Tracker
from agentic_chaos.trials.workload import Execution
from agentic_chaos.verdict.trace import Change, Effect


class Learnt(NamedTuple):
    tools: KnownTools = KnownTools()
    judged: frozenset[str] | None = None
    """The resources that change only while tools run. None until a run has shown them."""

    @property
    def is_empty(self) -> bool:
        return self.judged is not None and not (self.judged or self.tools.local)


class ToolLedger(Ledger):
    """For one run.

    A tool whose function we have not found is taken to run from the reply that asks for it to the
    next request, if that time holds no call.
    """

    def __init__(self, attempts: list[Attempt], run: Execution, learnt: Learnt) -> None:
        self.known, self._judged = learnt
        layers = run.layers() if self._judged != frozenset() else None
        self._look = Tracker(run, layers[0], layers[1], self._judged).changes if layers else None
        self._attempts = attempts
        self._between: set[str] = set()
        self._seen: list[Change] = []
        self.unjudged: set[str] = set()
        """Once it has `learnt`, the lasting resources that changed between tools."""
        self._effects: list[Effect] = []
        self._running: dict[Attempt, Attempt | None] = {}
        """Each tool that is running, with the model call that asked for it."""
        self._runs: dict[Attempt, bool] = {}
        """Every run of a tool, with whether a call was made during it."""
        self._shared: dict[Attempt, list[Change]] = {}
        self._last_call: Attempt | None = None
        self._begun = False
        self._lock = RLock()

    def began(self, attempt: Attempt) -> None:
        with self._lock:
            if attempt.call.protocol.is_local_tool:
                self._take_stock(window=False)
                self._running[attempt] = next(latest_replies(self._attempts), None)
                self._runs[attempt], self._last_call = False, attempt
            elif attempt.index >= 0:
                lane = attempt.call.request.lane
                same_lane = [each for each in self._running if each.call.request.lane == lane]
                self._runs.update(dict.fromkeys(same_lane or self._running, True))
                if attempt.call.dialect:
                    self._take_stock(window=True)
                self._last_call = attempt

    def ended(self, attempt: Attempt) -> None:
        with self._lock:
            if attempt in self._running:
                self._take_stock(window=False, ending=attempt)
                asking, changes = self._running.pop(attempt), self._shared.pop(attempt, [])
                origin = attempt.call.request.origin
                if changes or not attempt.errored:
                    effect = _effect(attempt.call.label, attempt.fingerprint, asking, changes)
                    self._effects.append(effect._replace(origin=origin))

    def effects(self) -> tuple[Effect, ...]:
        """Call it once, when the run has ended."""
        with self._lock:
            self._take_stock(window=True)
            return tuple(self._effects)

    @property
    def everything(self) -> Effect:
        """All of the run's changes, whoever made them."""
        return _effect("", "", None, self._seen)

    def learnt(self, lasting: Collection[str]) -> Learnt:
        """From a run with no fault. `lasting` are the files that it left changed, but for logs."""
        paths = {c.path for c in self._seen}
        paths = {each for each in paths if any(path.startswith(each) for path in lasting)}
        kept = {change.resource for change in self._seen if change.path in paths}
        self.unjudged = kept & self._between
        changed = frozenset(c.resource for effect in self._effects for c in effect.changes)
        judged = (changed & kept) - self._between
        writing = (e for e in self._effects if any(c.resource in judged for c in e.changes))
        local = (run.call.protocol.tool or "" for run, calls in self._runs.items() if not calls)
        calling = (run.fingerprint for run, calls in self._runs.items() if calls)
        tools = KnownTools(*map(frozenset, (local, calling, (e.fingerprint for e in writing))))
        return Learnt(tools, judged)

    def _take_stock(self, *, window: bool, ending: Attempt | None = None) -> None:
        changes = self._look() if self._look else []
        if not self._begun:  # What came before the model's first call is the program's set-up.
            self._begun, changes = True, []
        self._seen += changes
        if self._running:
            for each in self._running:
                each.changed_state |= bool(changes)
            self._shared.setdefault(ending or next(iter(self._running)), []).extend(changes)
        elif changes and self._judged and (asked := list(self._asked(self._last_ask, changes))):
            # Only tools change these. A resumed agent may run one before we have found it again.
            self._effects += asked
        elif window and self._look and (asked := list(self._asked(self._last_call, changes))):
            self._effects += asked
        else:
            self._between.update(change.resource for change in changes)

    @property
    def _last_ask(self) -> Attempt | None:
        replies = ((each, read_reply(each.call, each.delivered)) for each in self._attempts[::-1])
        return next((each for each, reply in replies if reply and reply.tool_calls), None)

    def _asked(self, last: Attempt | None, changes: list[Change]) -> Iterator[Effect]:
        reply = last and read_reply(last.call, last.delivered)
        for place, call in enumerate(reply.tool_calls if reply else ()):
            fingerprint = fingerprint_of(call.name, loads(call.arguments) or call.arguments)
            yield _effect(f"tool {call.name}", fingerprint, last, [] if place else changes)


def _effect(label: str, fingerprint: str, asking: Attempt | None, changes: list[Change]) -> Effect:
    return Effect(label, fingerprint, asking.index if asking else 0, tuple(changes))
