"""How a run ended. Nothing here is redacted."""

from typing import Any, NamedTuple


class Crash(NamedTuple):
    type: str
    message: str
    where: str
    """The innermost line of the agent's own code, as "agent.py:41", or "" if there is none."""
    traceback: str


class SideEffect(NamedTuple):
    kind: str
    """One of "file", "database", "program" and "socket"."""
    target: str
    where: str
    blocked: bool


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
    stopped: str | None = None
    """The reason given to `Run.stop`, if that is what ended the run."""
    python_seen: bool = False
    """Our hooks ran in at least one Python process."""
    forked: bool = False
    interrupted: int | None = None
    """The number of the last signal that we received and passed on to the run."""
    profile: dict[str, Any] | None = None
    """What the run imported and built, for `Launcher.warm`. Only under `Mode.profile`."""

    @property
    def modules(self) -> tuple[str, ...]:
        """The library modules that a profiled run had loaded by its end."""
        steps = self.profile["steps"] if self.profile else ()
        return tuple(step for step in steps if isinstance(step, str))
