"""What to launch, and how."""

import os
import re
import shlex
import shutil
from typing import Literal, NamedTuple

from agentic_chaos.process.checkpoints import Checkpoint, Checkpointer
from agentic_chaos.process.input import Source
from agentic_chaos.process.processes import in_shell
from agentic_chaos.process.routing import check_url
from agentic_chaos.support.errors import UsageError

_LITERAL = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`*?\[~#\n]|^(\w+=|exec )")
_SCRIPT = re.compile(r"[^-].*\.(py|[mc]?js|ts|sh)")


def _words_of(text: str, option: str) -> tuple[str, ...]:
    """A command that needs no shell gets none, so that it can be forked and signalled."""
    try:
        words = tuple(shlex.split(text))
    except ValueError as error:
        raise UsageError(f"{option} cannot be read as a command: {error}.") from None
    if not words:
        raise UsageError(f"{option} needs a command, as in: {option} 'python app.py'")
    return in_shell(text) if _SHELL_SYNTAX.search(_LITERAL.sub("''", text.strip())) else words


class Agent(NamedTuple):
    command: tuple[str, ...]
    cwd: str | None = None
    upstreams: tuple[str, ...] = ()
    """Model services to proxy."""
    routes: tuple[str, ...] = ()
    """Environment variables that hold the base URL of a tool to proxy."""
    stdin: Source = b""
    """For a run that is isolated, unless its mode has other input."""
    env: tuple[tuple[str, str], ...] = ()
    """Variables to set where neither the environment nor `.env` does."""
    services: tuple[str, ...] = ()
    """Shell commands that start before `command`, and end after it."""
    resume: str | None = None
    """The shell command that carries on after an interruption."""

    def check(self) -> None:
        """Raise UsageError for whatever would keep the agent from starting."""
        if not self.command:
            raise UsageError("No command to run. Give it after '--', as in: -- python agent.py")
        if self.cwd is not None and not os.path.isdir(self.cwd):
            raise UsageError(f"No such folder: {self.cwd}")
        self._check_program(self.command[0])
        for words in self.service_commands():
            self._check_program(words[0], "--serve")
        if resume := self.resume_command():
            self._check_program(resume[0], "--resume")
            # No clean run tries it, so a slip here would look like a failure to resume.
            for script in filter(_SCRIPT.fullmatch, resume[1:2]):
                if not os.path.exists(os.path.join(self.cwd or "", script)):
                    raise UsageError(f"--resume: no such file: {script}")
        for url in self.upstreams:
            check_url(url, "--upstream")
        environment = self.environment()
        for name in self.routes:
            if not environment.get(name):
                raise UsageError(f"--route {name}: that environment variable is not set.")
            check_url(environment[name], f"--route {name}")

    def service_commands(self) -> list[tuple[str, ...]]:
        return [_words_of(text, "--serve") for text in self.services]

    def resume_command(self) -> tuple[str, ...] | None:
        return None if self.resume is None else _words_of(self.resume, "--resume")

    def all_commands(self) -> list[tuple[str, ...]]:
        return [self.command, *self.service_commands(), *filter(None, [self.resume_command()])]

    def environment(self) -> dict[str, str]:
        """The variables that the agent has once it has loaded the `.env` in its folder."""
        return {**dict(self.env), **self.dotenv(), **os.environ}

    def dotenv(self) -> dict[str, str]:
        """What `.env` sets, with `${VAR}` expanded as `load_dotenv` does: the environment wins."""
        path = os.path.join(self.cwd or "", ".env")
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            return {}
        # `dotenv_values` lets the file win, and logs each line that it cannot parse.
        from dotenv.main import resolve_variables
        from dotenv.parser import parse_stream

        with open(path, encoding="utf-8-sig", errors="replace") as file:
            written = [(line.key, line.value) for line in parse_stream(file) if line.key]
        expanded = resolve_variables(written, override=False)
        return {name: value for name, value in expanded.items() if value}

    def _check_program(self, program: str, option: str = "--") -> None:
        path = os.path.join(self.cwd or "", program)
        if shutil.which(path if os.path.dirname(program) else program):
            return
        if program.endswith(".py") and os.path.isfile(path):
            better = f"python {program}" if option == "--" else f"'python {program}'"
            raise UsageError(f"Cannot run '{program}' by itself. Try: {option} {better}")
        if os.path.dirname(program) and os.path.exists(path):
            raise UsageError(f"Cannot run '{program}': it is not an executable file.")
        raise UsageError(f"Command not found: '{program}'.")


class Mode(NamedTuple):
    capture: bool = True
    """Keep the output. Without `echo`, the run is also cut off from our stdin and signals."""
    echo: bool = False
    """Show the captured output as it comes."""
    virtual_time: bool = False
    sandbox: Literal["real", "trial"] | None = None
    """A real run's work is watched, and lasts. A trial can change nothing."""
    allow_effects: bool = False
    """A trial may do what the sandbox cannot contain."""
    recorded: frozenset[tuple[str, int]] = frozenset()
    """The hosts and ports that a trial can call, whether or not they are there now."""
    fork: bool = False
    """Fork from the warm process, if `Launcher.warm` has made one and the run is isolated."""
    profile: bool = False
    """Collect what `Launcher.warm` needs."""
    warms: bool = False
    """With `profile`: begin that work while the run goes on."""
    hasty: bool = False
    """Save time at its start, and take the lines of its first calls from earlier runs."""
    lines: int = 0
    """For this many calls, count the runs of each of the agent's own lines, for `Ending.ran`."""
    local_tools: bool = False
    """Treat the functions that the model calls by name as calls."""
    tools_twice: bool = False
    """Run each of those a second time, unknown to the agent."""
    test: str | None = None
    """If the command is pytest: "" to learn when each test runs, or the one test to run."""
    real_stall: float = 10.0
    """Under virtual time, how long to wait on whatever is still on the real clock."""
    clock_ahead: float = 0.0
    """Under virtual time, the seconds by which the date and time of day are put forward."""
    stdin: bytes | None = None
    """In place of the agent's own."""
    checkpointer: Checkpointer | None = None
    """Has a forked run leave copies of itself. Nothing leads out of its sandbox."""
    start_at: Checkpoint | None = None

    @property
    def isolated(self) -> bool:
        return self.capture and not self.echo

    @property
    def is_trial(self) -> bool:
        return self.sandbox == "trial"

    @property
    def refuses(self) -> bool:
        return self.is_trial and not self.allow_effects

    @property
    def recorded_hosts(self) -> frozenset[str]:
        return frozenset(host for host, _ in self.recorded)

    @property
    def recorded_ports(self) -> frozenset[int]:
        return frozenset(port for _, port in self.recorded)
