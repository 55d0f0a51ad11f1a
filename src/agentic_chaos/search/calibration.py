"""Replays the recording with no fault, to learn what is noise and what a right run looks like."""

import os
import platform
from tempfile import gettempdir
from typing import Any

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.chaos.delivery import Answer
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.faults.connection import LatencyFault
from agentic_chaos.process.ending import Ending
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.identity import MODEL, Identity
from agentic_chaos.protocols.providers.conversation import Usage
from agentic_chaos.recording.index import Recorded
from agentic_chaos.recording.live import LiveCalls, live_key
from agentic_chaos.recording.replayer import Replayer
from agentic_chaos.recording.staleness import Audit
from agentic_chaos.search.clean_run import (
    Unexplorable,
    require_no_effects,
    require_success,
)
from agentic_chaos.search.replay_runner import ReplayRunner
from agentic_chaos.search.tool_learning import learn_tools
from agentic_chaos.trials.runner import Finished
from agentic_chaos.trials.state.attributing import ToolLedger
from agentic_chaos.verdict.baseline import Baseline
from agentic_chaos.verdict.provenance import Origin
from agentic_chaos.verdict.trace import Trace

_MAX_ROUNDS = 4
_STALE = "The recording is stale"
# Between them, these change the year, the season, the half of the day and each smaller unit.
_CLOCK_SHIFTS = tuple(d * 86_400 + s for d, s in ((400, 47_231), (584, 26_023), (1_021, 62_917)))
_REPLAY = "The replay of the recording"
# The second is for an agent whose timeout the first would trip.
_DELAYS_SECONDS = (1.3, 0.15)
_MAX_REAL_DELAY_SECONDS = 2.0


class Stale(Unexplorable):
    """The agent no longer does what a kept recording has."""


class _Learner(Replayer):
    """Takes a request that the recording lacks for the nearest one of the same form."""

    lessons: tuple[tuple[str, str, str], ...] = ()
    """Each field that differed: its place, what was recorded and what was seen."""
    may_ask_the_model = True

    def _unrecorded(self, attempt: Attempt, call: Call, identity: Identity) -> Answer:
        known = self.live.find(live_key(identity.key, False)) or self.index.of_another_test(
            identity
        )
        if call.kind == "model" and not (known or self.may_ask_the_model):
            return self._deny(attempt, self._difference(call, identity))
        return super()._unrecorded(attempt, call, identity)

    def pick(self, attempt: Attempt, call: Call, key: str) -> Recorded | None:
        if found := super().pick(attempt, call, key):
            return found
        if attempt.index < 0 or self.live.find(live_key(key, False)):
            return None
        identity = attempt.identity
        nearest = min(
            (each for each in self.index.at_endpoint(identity) if self._could_be(each, identity)),
            key=lambda each: sum(map(bytes.__ne__, each.identity.parts, identity.parts)),
            default=None,
        )
        if nearest is not None:
            recorded, seen = map(self.index.matcher.with_noise().identify, (nearest.call, call))
            parts = zip(
                recorded.fields, seen.fields, nearest.identity.parts, identity.parts, strict=True
            )
            self.lessons += tuple(
                (f"{identity.endpoint} {path}", old, new)
                for (path, old), (_, new), one, other in parts
                if one != other
            )
        return nearest

    def _could_be(self, recorded: Recorded, identity: Identity) -> bool:
        theirs = recorded.identity
        paths = ([path for path, _ in each.fields] for each in (theirs, identity))
        same_model = identity.endpoint != MODEL or theirs.parts[0] == identity.parts[0]
        return recorded.position not in self.consumed and same_model and list.__eq__(*paths)


class _Recounter(Replayer):
    """Gives each reply other token counts."""

    def answer(self, attempt: Attempt, request: Request) -> Answer:
        response, dialect = super().answer(attempt, request), attempt.call.dialect
        reply = read_reply(attempt.call, response) if isinstance(response, Response) else None
        if not (dialect and reply and reply.usage and isinstance(response, Response)):
            return response
        usage = Usage(*(2 * count + 1 for count in reply.usage[:2]))
        return dialect.rewrite(response, reply._replace(usage=usage))


class Calibration:
    """`clean` is the recorded run's ending, if that run was just made."""

    def __init__(self, runner: ReplayRunner, live: LiveCalls, clean: Ending | None) -> None:
        self._runner = runner
        self._live = live
        self._just_recorded = clean is not None
        self._learnt = False
        recording = runner.recording
        # The agent may have been edited since a kept recording was made, and print otherwise now.
        self._outputs = [Trace((), stdout=recording.stdout)] if clean and not runner.test else []
        self._rekey_live_replies()
        self.modules = clean.modules if clean else ()
        self.unforked: str | None = None
        """Why trials start afresh, unless the user asked for that."""
        places = os.getcwd(), os.path.expanduser("~"), gettempdir(), platform.node()
        self._audit = Audit(recording.noise, runner.secrets, places)
        self.clean = self._warm_and_settle(clean)
        """A replay with no fault."""
        self.noise = self._audit.noise() if clean else recording.noise
        """For the recording to keep."""
        if not clean:
            self._require_current()
        last = self.clean.trace._replace(changes=recording.effects)
        self.baseline = Baseline([*self._outputs[:-1], last], self._disturbed())
        self._require_the_answer(last)

    def _warm_and_settle(self, clean: Ending | None) -> Finished:
        runner = self._runner
        if not runner.settings.no_fork:
            profiled = clean or self._replay().ending
            self.unforked = runner.workload.warm(profiled, after_collection=bool(runner.test))
            runner.forks, outputs = self.unforked is None, list(self._outputs)
            try:
                return self._settle()
            except Unexplorable:
                if not runner.forks:
                    raise
            self.unforked = "a fork of the agent behaves otherwise than a fresh start"
            runner.forks, self._outputs = False, outputs
        return self._settle()

    def _settle(self) -> Finished:
        """Replay until a run teaches nothing new."""
        for _ in range(_MAX_ROUNDS):
            finished = self._replay(lines=not self._runner.has_spare_replays)
            as_recorded = finished.trace.stdout == self._runner.recording.stdout
            as_recorded |= bool(self._runner.test)  # Its assertions judge it, and not its output.
            if not self._learnt and (len(self._outputs) > 1 or as_recorded):
                return finished
        raise Unexplorable(f"{_REPLAY} sends other requests each time, in ways that never settle.")

    def _replay(self, *, lines: bool = False) -> Finished:
        runner = self._runner
        profile = not (runner.forks or self.modules)
        finished, gate = self._observe(self._live, profile=profile, lines=lines)
        self._require_same_run(finished, gate)
        self.modules = self.modules or finished.ending.modules
        self._learnt = bool(gate.lessons) or runner.secrets.has_news
        if runner.learnt.judged is None and isinstance(gate.ledger, ToolLedger):
            finished = learn_tools(runner, self._live, finished, gate.ledger)
            self._learnt |= not runner.learnt.is_empty
        self._outputs.append(finished.trace)
        if self._learnt:
            for lesson in dict.fromkeys(gate.lessons):
                runner.noise.learn(*lesson)
            runner.reindex()
            self._rekey_live_replies()
            if self._just_recorded and not runner.test:
                self._outputs[0] = Trace((), stdout=runner.recording.stdout)
            # Calls have other fingerprints from now on.
            self._outputs = [trace._replace(calls=()) for trace in self._outputs]
        return finished

    def _observe(self, live: LiveCalls, **options: Any) -> tuple[Finished, _Learner]:
        runner = self._runner
        gate = _Learner(runner.index, live, runner.settings.scope)
        gate.may_ask_the_model = self._just_recorded
        finished = runner.replay(FaultPlan(), gate, **options)
        for attempt, recorded in gate.taken.items():
            if attempt.index >= 0:
                self._audit.note(recorded, attempt.call, verbatim=attempt.verbatim)
        return finished, gate

    def _require_current(self) -> None:
        """Runs on other days show which of today's text comes from the clock."""
        moved = self.clean.ending.hooked and not self._runner.untested_interpreter
        for seconds in _CLOCK_SHIFTS:
            if self._audit.unexplained(clock_was_moved=moved) is None:
                return
            self._observe(LiveCalls(0, self._live.entries), clock_ahead=seconds)
        if difference := self._audit.unexplained(clock_was_moved=moved):
            raise Stale(f"{_STALE}: {difference}.")

    def _parting(self, how: str) -> Unexplorable:
        return (
            Unexplorable(f"{_REPLAY} {how}")
            if self._just_recorded
            else Stale(f"{_STALE}: its replay {how}")
        )

    def _disturbed(self) -> list[Trace]:
        """A replay with delays and other token counts, which shows the numbers that those move."""
        runner, calls = self._runner, self.clean.trace.calls
        if self.clean.trace.check or not any(map(str.isdigit, self.clean.trace.stdout)):
            return []
        longest = float("inf") if runner.is_virtual else _MAX_REAL_DELAY_SECONDS / len(calls)
        for delay in _DELAYS_SECONDS:
            # It may use the live replies that we have, but must neither pay for more nor write.
            live = LiveCalls(0, self._live.entries)
            plan = FaultPlan([LatencyFault(delay_seconds=min(delay, longest))])
            scope = runner.settings.scope._replace(allow_writes=())
            trace = runner.replay(plan, _Recounter(runner.index, live, scope)).trace
            heard = (sorted(c.fingerprint for c in run if c.heard) for run in (calls, trace.calls))
            if not (trace.exit_code or trace.obstacle or trace.cut_off) and list.__eq__(*heard):
                return [trace]
        return []

    def _rekey_live_replies(self) -> None:
        runner = self._runner
        classify, identify = (
            runner.settings.scope.classifier().classify,
            runner.index.matcher.identify,
        )
        self._live.entries = {
            live_key(identify(classify(extra.request)).key, extra.after_doubt): extra
            for extra in (*runner.recording.extras, *self._live.entries.values())
        }

    def _require_same_run(self, finished: Finished, gate: Replayer) -> None:
        effects = finished.ending.effects
        blocked = [str(effect) for effect in effects if effect.blocked]
        require_no_effects(blocked, self._runner.settings, self._runner.workload.sandbox)
        if (halted := gate.halted_at) and not finished.trace.bug:
            where = f"call {halted.number}, {halted.call.label}"
            raise self._parting(f"parts from it at {where}. {gate.obstacle}")
        failed = finished.trace.exit_code and not self._just_recorded
        if failed and (difference := self._audit.unexplained(clock_was_moved=False)):
            raise Stale(f"{_STALE}: {difference}.")
        require_success(_REPLAY, finished)
        shared = {each.identity.key for each in gate.taken.values() if not each.entry.test}
        for number, each in enumerate(gate.index.counted):
            # An edited agent may ask its model less, but must still make every write.
            needed = each.call.acts or (self._just_recorded and each.call.kind == "model")
            needed = needed and each.entry.test == self._runner.test
            # A fixture that this test does without may have made the very same call.
            needed = needed and not (each.entry.test and each.identity.key in shared)
            if needed and each.entry.succeeded and each.position not in gate.consumed:
                raise self._parting(f"never made call {number}, {each.call.label}.")
        if not finished.attempts:
            raise Unexplorable(f"{_REPLAY} made no call.")

    def _require_the_answer(self, last: Trace) -> None:
        """Replays that lose the recorded run's answer would leave nothing stable to judge by."""
        recorded = Baseline([last._replace(stdout=self._outputs[0].stdout)]).output
        lost = [m for m in recorded.compare(last.stdout).missing if m.origin is Origin.REPLY]
        if lost and not last.check and not self.baseline.output.quotes_a_reply(last.stdout):
            raise Unexplorable(f"{_REPLAY} did not print the answer: {lost[0].line[:200]}")
