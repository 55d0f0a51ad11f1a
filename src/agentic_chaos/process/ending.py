"""How a run ended. Nothing here is redacted."""

from typing import Any, NamedTuple


class Crash(NamedTuple):
    type: str
    message: str
    stack: tuple[str, ...]
    """The lines of the agent's own code, as "agent.py:41", innermost first."""
    traceback: str

    @property
    def where(self) -> str:
        return self.stack[0] if self.stack else ""


class SideEffect(NamedTuple):
    kind: str
    """One of "file", "socket", "program" and "library"."""
    target: str
    where: str
    """The agent's line, or the program that did it."""
    blocked: bool

    def __str__(self) -> str:
        return f"{self.kind} {self.target}" + (f" ({self.where})" if self.where else "")


class Ending(NamedTuple):
    exit_code: int
    """Negative for a signal, as in `subprocess`."""
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0.0
    """On the trial's clock, which includes skipped time."""
    real_seconds: float = 0.0
    crash: Crash | None = None
    marked: tuple[bool, str] | None = None
    """The agent's own last verdict: whether it succeeded, and its reason."""
    effects: tuple[SideEffect, ...] = ()
    """The work that the sandbox could not contain."""
    contained: tuple[str, ...] = ()
    """The work that only the private level contains, apart from `changes`."""
    changes: tuple[tuple[str, str], ...] = ()
    """Each file that it changed in private, with a digest of what that holds. Logs are left out."""
    remarks: tuple[str, ...] = ()
    """What the sandbox saw that may explain a failure."""
    stopped: str | None = None
    """The reason given to `Run.stop`, if that is what ended the run."""
    untested_interpreter: str = ""
    """The name of one that stayed on the real clock though virtual time was asked for."""
    hooked: bool = False
    """Our hooks ran in at least one process."""
    opaque_tests: bool = False
    """Its calls came from tests, under a runner that does not tell us why one failed."""
    sources: tuple[tuple[str, str], ...] = ()
    """The name and the path of each of the agent's files that a line has been named in."""
    ran: tuple[tuple[float, dict[str, int]], ...] = ()
    """Under `Mode.lines`: times on the run's clock, and how often lines had run since the last."""
    forked: bool = False
    interrupted: int | None = None
    """The number of the last signal that we received and passed on to the run."""
    profile: dict[str, Any] | None = None
    """What the run imported and built, for `Launcher.warm`. Only under `Mode.profile`."""
    stdin: bytes = b""
    """The input that it was given."""
    services: tuple["Ending", ...] = ()
    """Those that started. Each has all of its output as `stderr`."""
    service_failure: str = ""
    """A sentence about the service whose exit code and crash these are, if one died."""
    never_listened: str = ""
    """The same for one that never came up, if its client then failed."""
    error_answers: tuple[int, ...] = ()
    """The statuses, from 400 up, with which its servers and apps answered. Both ends may tell."""
    escaped: tuple[Crash, ...] = ()
    """The exceptions that escaped their handlers."""
    tests: tuple[tuple[float, str], ...] = ()
    """Under `Mode.test`: from when, on the run's clock, each test ran. "" is work for them all."""
    skipped_tests: frozenset[str] = frozenset()

    @property
    def modules(self) -> tuple[str, ...]:
        """The library modules that a profiled run had loaded by its end."""
        steps = self.profile["steps"] if self.profile else ()
        theirs = (name for each in self.services for name in each.modules)
        return (*(step for step in steps if isinstance(step, str)), *theirs)
