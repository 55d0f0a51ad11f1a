"""The user's own test of an answer: a regex, a command, or the agent's marks."""

import re
from typing import NamedTuple

from agentic_chaos.process.ending import Ending
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor
from agentic_chaos.trials.workload import Execution
from agentic_chaos.verdict.trace import Ruling

CHECK_SECONDS = 120
_SHELL_COULD_NOT_RUN = (126, 127)


class Check(NamedTuple):
    expect: re.Pattern[str] | None = None
    command: str | None = None

    @classmethod
    def of(cls, expect: str | None, command: str | None) -> "Check":
        return cls(compile_option(expect, "--expect"), command)

    @property
    def needs_output(self) -> bool:
        return self.expect is not None or self.command is not None

    def rule(self, run: Execution, ending: Ending) -> Ruling | None:
        """None if the user gave no way to tell."""
        if ending.marked and not ending.marked[0]:
            return Ruling(False, f"the agent marked its task as failed ({ending.marked[1]})")
        if self.expect and not self.expect.search(ending.stdout):
            return Ruling(False, f"its output does not match --expect {self.expect.pattern}")
        if self.command is not None and (code := _run_command(run, self.command, ending.stdout)):
            return Ruling(False, f"the --check command exited {code}")
        return Ruling(True) if self.needs_output or ending.marked else None


def _run_command(run: Execution, command: str, stdout: str) -> int:
    code, said = run.check(command, stdout.encode(errors="replace"), CHECK_SECONDS)
    if code is None:
        raise UsageError(f"The --check command did not end in {CHECK_SECONDS} s.")
    if code in _SHELL_COULD_NOT_RUN:
        raise UsageError(f"Cannot run the --check command: {Redactor().text(said.strip())}")
    return code


def compile_option(pattern: str | None, option: str) -> re.Pattern[str] | None:
    try:
        return None if pattern is None else re.compile(pattern, re.MULTILINE)
    except re.error as error:
        raise UsageError(f"{option} is not a valid regular expression: {error}.") from error
