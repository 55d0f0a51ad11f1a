"""The engine of a command that stands in front of a service, and its summary at the end."""

from pathlib import Path
from typing import TextIO

from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.guard import StandingGuard
from agentic_chaos.cli.commands import options
from agentic_chaos.cli.commands.deliverables import Deliverables
from agentic_chaos.cli.output.terminal import say, write_line
from agentic_chaos.protocols.scope import Scope
from agentic_chaos.support.text import counted, printable


class Standing:
    def __init__(
        self,
        faults: options.FaultOptions,
        scope: options.ScopeOptions,
        limits: options.BreakerOptions,
        contracts: options.ContractOptions,
        dry_run: bool,
        save: Path | None,
    ) -> None:
        self.plan = faults.plan(limits, dry_run)
        self._deliverables = Deliverables.of(save, contracts)
        keeps = self._deliverables.wanted
        self.session = self.plan.session(max_events=None if keeps else 0)
        traffic = Scope.of(**scope._asdict())
        self.engine = WireEngine(
            self.session,
            traffic.classifier(),
            gate=StandingGuard(traffic, self._warn),
            evidence=keeps or limits.max_cost_usd is not None,
        )

    def _warn(self, notice: str) -> None:
        say(f"agentic-chaos: {self.session.redactor.text(notice)}", err=True)

    def conclude(self, name: str, stream: TextIO) -> int:
        """Summarises, saves and checks contracts. Returns the exit code."""
        write_line("\n".join(self._summary()), stream)
        met = self._deliverables.deliver(self.session, name, stream)
        if self.engine.bugs:
            return 3
        return 0 if met and not self.session.safety.abort else 1

    def _summary(self) -> list[str]:
        engine, session = self.engine, self.session
        hits = session.planned_counts if session.dry_run else session.event_counts
        fate = "planned, none injected" if session.dry_run else "fired"
        calls, faults = counted(engine.calls_seen, "call"), counted(hits.total(), "fault")
        lines = [f"\n{calls} seen, {faults} {fate}"]
        lines += [f"  {count:>7,}  {name}" for name, count in hits.most_common()]
        lines += self.plan.remarks_on(hits)
        if session.safety.abort:
            lines.append(f"Stopped by the breaker: {session.safety.abort['threshold']}")
        lines += [f"Passed with no faults: {printable(text)}" for text in engine.uncovered]
        bugs = map(session.redactor.text, engine.bugs)
        return lines + [f"A bug in agentic-chaos: {printable(text)}" for text in bugs]
