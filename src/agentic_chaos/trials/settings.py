"""How an agent is run and judged, as plain data. Each field is also a command-line option."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from agentic_chaos.process.agent import Agent
from agentic_chaos.protocols.scope import Scope
from agentic_chaos.support.checks import require_positive
from agentic_chaos.support.errors import UsageError
from agentic_chaos.trials.check import Check, compile_option
from agentic_chaos.verdict.judge import SEVERITIES
from agentic_chaos.verdict.rule import Severity


class Settings(NamedTuple):
    """All that one trial depends on, apart from the command and the recording."""

    expect: str | None = None
    check: str | None = None
    gave_up: str | None = None
    deadline: float = 120.0
    serve: Sequence[str] = ()
    upstream: Sequence[str] = ()
    route: Sequence[str] = ()
    target: Sequence[str] = ()
    ignore: Sequence[str] = ()
    read_only: Sequence[str] = ()
    write: Sequence[str] = ()
    idempotency_key: Sequence[str] = ()
    allow_writes: Sequence[str] = ()
    allow_effects: bool = False
    reset: str | None = None
    resume: str | None = None
    live: bool = False
    max_live_calls: int = 100
    offline: bool = False
    no_fork: bool = False
    real_time: bool = False

    @classmethod
    def of(cls, **options: Any) -> "Settings":
        given = {name: value for name, value in options.items() if value is not None}
        for name, value in given.items():
            if cls._field_defaults.get(name) == ():
                given[name] = (value,) if isinstance(value, str) else tuple(value)
        settings = cls(**given)
        require_positive(settings.deadline, "--deadline")
        if settings.max_live_calls < 0:
            raise UsageError("--max-live-calls must be 0 or more.")
        if settings.live and settings.offline:
            raise UsageError("Give only one of --live and --offline.")
        settings.answer_check()
        settings.gave_up_pattern()
        return settings

    @property
    def live_limit(self) -> int:
        return 0 if self.offline else self.max_live_calls

    @property
    def patience(self) -> float:
        """The real seconds of silence that make a hang. Past the deadline, so slow is not hung."""
        return self.deadline + max(10.0, self.deadline / 2)

    def jobs_allowed(self, asked: int | None) -> int | None:
        return 1 if self.reset else asked

    def may_overlap(self, jobs: int | None) -> bool:
        """Whether a trial that only waits may make room for one more."""
        return not (self.reset or (self.allow_effects and jobs == 1))

    def agent(self, command: Sequence[str], cwd: str | None = None) -> Agent:
        agent = Agent(tuple(command), cwd, tuple(self.upstream), tuple(self.route))
        agent = agent._replace(services=tuple(self.serve), resume=self.resume)
        agent.check()
        return agent

    @property
    def scope(self) -> Scope:
        return Scope(*(getattr(self, name) for name in Scope._fields))

    def answer_check(self) -> Check:
        return Check.of(self.expect, self.check)

    def gave_up_pattern(self) -> re.Pattern[str] | None:
        return compile_option(self.gave_up, "--gave-up")

    def chosen(self) -> dict[str, Any]:
        """The fields that are not at their defaults."""
        return {n: value for n, value in self._asdict().items() if value != self._field_defaults[n]}

    def flags(self) -> Iterator[str]:
        for name, value in self.chosen().items():
            flag = flag_of(name)
            for each in value if isinstance(value, tuple) else (value,):
                yield from (flag,) if each is True else (flag, str(each))


def flag_of(field: str) -> str:
    return "--" + field.replace("_", "-")


def severity_named(name: str) -> Severity:
    for severity in SEVERITIES:
        if severity == name.lower():
            return severity
    raise UsageError(f"--fail-on must be high, medium or low, not '{name}'.")
