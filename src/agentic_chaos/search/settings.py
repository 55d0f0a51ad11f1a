"""What a search is asked to do, as plain data. Each field is also a command-line option."""

import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from agentic_chaos.process.agent import Agent
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.support.checks import require_positive
from agentic_chaos.support.errors import UsageError
from agentic_chaos.trials.check import Check, compile_option


class Settings(NamedTuple):
    """All that one trial depends on, apart from the command and the recording."""

    expect: str | None = None
    check: str | None = None
    gave_up: str | None = None
    deadline: float = 120.0
    upstream: Sequence[str] = ()
    route: Sequence[str] = ()
    target: Sequence[str] = ()
    ignore: Sequence[str] = ()
    read_only: Sequence[str] = ()
    allow_writes: Sequence[str] = ()
    allow_effects: bool = False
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

    def agent(self, command: Sequence[str], cwd: str | None) -> Agent:
        # Sets must iterate alike in every run, or prompts built from them would differ.
        env = (("PYTHONHASHSEED", "0"),)
        agent = Agent(tuple(command), cwd, tuple(self.upstream), tuple(self.route), env=env)
        agent.check()
        return agent

    def classifier(self) -> Classifier:
        return Classifier(target=self.target, ignore=self.ignore, read_only=self.read_only)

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


class Extent(NamedTuple):
    """How far a search goes."""

    faults: tuple[str, ...] = ()
    """Empty for the default faults, with bursts."""
    depth: int = 1
    max_trials: int | None = None


class Unexplorable(Exception):
    """The search cannot start. The message says why, and what to try."""


def flag_of(field: str) -> str:
    return "--" + field.replace("_", "-")


def shell_line(words: Sequence[str]) -> str:
    """One line to paste. Controls are spelled out in $'...', as bash and zsh read them."""
    return " ".join(shlex.quote(word) if word.isprintable() else _spelled(word) for word in words)


def _spelled(word: str) -> str:
    raw = word.encode(errors="surrogateescape")
    plain = (chr(b) if 32 <= b < 127 and b not in b"\\'" else f"\\x{b:02x}" for b in raw)
    return f"$'{''.join(plain)}'"
