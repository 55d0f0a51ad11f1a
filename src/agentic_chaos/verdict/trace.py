"""What one run did, as plain data."""

from typing import Literal, NamedTuple

FaultClass = Literal["harmless", "transient", "corrupt", "permanent", "semantic", "interruption"]

Source = Literal["service", "recording", "future", "stand-in", "ours"]
"""Who answered. "future" is a recorded read that followed a write which this run has not made."""

Fate = Literal["held back", "doubted", "refused", "not sent"]
"""Why a write did not go out: it repeats an earlier one exactly, or in all but fresh values and
free text; it took a value from a damaged reply; or this run may send no new write."""

CutOff = Literal["model_loop", "tool_loop", "outwaited", "silent", "spinning", "flooded", "overdue"]
"""Why we ended a run that would not end by itself."""

Aspect = Literal["text", "stop", "count", "id", "name", "arguments"]
"""A part of a model's reply. The last four are of its tool calls."""

Field = tuple[str, str]
"""A value's dotted path, which is empty for prose, and its text."""


class Taint(NamedTuple):
    """A write carries a value from a damaged reply."""

    source: int
    """The index of the call whose reply was damaged."""
    certain: bool
    """False where the match may be chance, or the write may only report the damage."""
    values: str


Move = Literal["again", "apology"]
"""What the stand-in chose to do, where it did not just carry on with the recording."""


class Gap(NamedTuple):
    """The stand-in answered a request that lacks something which the recorded one had."""

    told: str
    """What the model was given."""
    true: str
    """What it was given in the clean run."""
    misleading: bool
    """A fault took values that later replies use, and nothing in the request says so."""


class Part(NamedTuple):
    """The stand-in's part in a call. `TracedCall` explains the fields."""

    plays: str = ""
    move: Move | None = None
    gap: Gap | None = None


class TracedCall(NamedTuple):
    """Saved reports keep the fields before `turns`, under these names."""

    index: int  # type: ignore[assignment]
    role: str
    """"model" or "tool"."""
    label: str
    fingerprint: str
    """Equal for two attempts at one call."""
    started_s: float = 0.0
    ended_s: float = 0.0
    http_status: int | None = None
    failed: bool = False
    """The client did not get a whole, successful reply."""
    fault: str | None = None
    fault_class: FaultClass | None = None
    write: bool = False
    landed: bool = False
    """It is an action, and was carried out, or would have been if we had sent it."""
    idempotent: bool = False
    idempotency_key: str | None = None
    """A digest of the key."""
    retry_after: float | None = None
    error_kind: str | None = None
    history_error: str | None = None
    origin: str = ""
    """The line of the agent's own code that sent it, as "agent.py:41", where known."""
    lane: int = 0
    """The thread or task that sent it, where known."""
    damaged: bool = False
    """A fault changed the reply, which still looked like one."""
    intact: bool = False
    """The damaged reply still held all of the true one."""
    looped: bool = False
    """The fault had the model ask for the same thing again."""
    fate: Fate | None = None
    host: str = ""
    broke: bool = False
    """The reply did not arrive, or broke off."""
    outwaited: bool = False
    """The client sat through a stall for as long as we let it."""
    has_timeout: bool = False
    """Its headers say that it would have timed out later."""
    source: Source = "service"
    verbatim: bool = True
    """False if it matched the recording only once noise was set aside."""
    taint: Taint | None = None
    rare: bool = False
    """Its fault belongs to gateways and compatible servers."""
    lingered: bool = False
    """Its fault was still in force from an earlier call, since the agent had not mended it."""
    turns: tuple[str, ...] = ()
    """A model call's conversation, without the system prompt."""
    reply: tuple[Field, ...] = ()
    """What the true reply says. A trial leaves it out where the baseline has it."""
    asks: tuple[str, ...] = ()
    """The tools that the true reply calls."""
    got: str = ""
    """The text of a reply that was damaged or broke off."""
    error: tuple[str, ...] = ()
    """Phrases with which a program would show the injected error, or the apology."""
    kept_alive: bool = False
    """Its stall had heartbeats, so no timeout on silence could end it."""
    remedy: str = ""
    """The advice that its fault has for an agent that it stops."""
    retyped: bool = False
    """The damaged reply has every true value, but one as a string."""
    plays: str = ""
    """The fingerprint of the recorded call whose reply the stand-in gave."""
    move: Move | None = None
    gap: Gap | None = None
    local_tools_before: int | None = 0
    """None if it is one itself."""
    life: int = 0
    """How often the agent had been resumed."""
    callers: tuple[str, ...] = ()
    """The agent's lines that led to `origin`, innermost first."""
    via: tuple[str, ...] = ()
    """The packages between `origin` and the wire, innermost first."""
    changed: tuple[Aspect, ...] = ()
    """What a fault changed in a model's reply that can still be read."""
    changed_arguments: tuple[str, ...] = ()
    """The names of the tool arguments among that."""

    @property
    def stack(self) -> tuple[str, ...]:
        return (self.origin, *self.callers) if self.origin else ()

    @property
    def number(self) -> int | None:
        """Its index in a schedule. A local tool has none."""
        return None if self.local_tools_before is None else self.index - self.local_tools_before

    @property
    def step(self) -> str:
        """The fingerprint of the recorded call that this one is, or stands for."""
        return self.plays or self.fingerprint

    @property
    def spoilt(self) -> bool:
        if self.fault_class == "harmless":
            return self.broke  # A short timeout can turn a delay into a failure.
        return self.fault is not None and (
            self.failed or self.damaged or self.fault_class == "semantic"
        )

    @property
    def heard(self) -> bool:
        """The agent got the true reply. That may be an error, but not one that passes by itself."""
        if self.spoilt:
            return self.intact
        status = self.http_status or 0
        passing = self.source == "service" and (status >= 500 or status in (408, 429))
        return not (self.broke or passing or self.source == "ours")


SAVED_FIELDS = TracedCall._fields[: TracedCall._fields.index("turns")]


UNREADABLE = "\0"
"""Begins the one row that stands for content which we cannot read."""


class Change(NamedTuple):
    """The lines of a file, or the rows of a table, that came and went."""

    path: str
    resource: str
    """Equal for the same file or table in another run."""
    table: str
    added: tuple[str, ...]
    removed: tuple[str, ...] = ()


class Effect(NamedTuple):
    """One run of a local tool, and what changed meanwhile."""

    label: str
    fingerprint: str
    asked_by: int
    """The index of the model call that asked for it."""
    changes: tuple[Change, ...]
    origin: str = ""


class Fallback(NamedTuple):
    """The model or service with which an agent got past a permanent fault."""

    label: str
    host: str
    fault: str


class Crash(NamedTuple):
    type: str
    message: str
    stack: tuple[str, ...] = ()


class Ruling(NamedTuple):
    """What the user's own check made of the answer."""

    right: bool
    reason: str = ""
    sees_state: bool = False
    """It could look at files and databases, and not only at the output."""
    is_test: bool = False
    """A test's assertion, which also fails when the agent duly reports a failure."""


class Trace(NamedTuple):
    calls: tuple[TracedCall, ...]
    exit_code: int = 0
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0.0
    """On the run's clock, which includes skipped time."""
    crash: Crash | None = None
    check: Ruling | None = None
    cut_off: CutOff | None = None
    obstacle: str = ""
    """Why the run's ending says nothing of the agent, if so: we denied it something, say."""
    bug: str = ""
    """Our own failure, after which nothing that the agent did counts."""
    burst: bool = False
    """Its schedule hits several calls in a row."""
    changes: tuple[str, ...] = ()
    """The files, databases and programs that it used. We know of them, but not what it did."""
    files: tuple[tuple[str, str], ...] = ()
    """Each file that it changed in private, with a digest of what that holds."""
    error_answers: tuple[int, ...] = ()
    """The statuses, from 400 up, with which the run's own services answered."""
    effects: tuple[Effect, ...] = ()
    lives: int = 1
    """More than one if it was resumed. The ending is that of the last."""
    had_saved: bool = True
    """False if it is known to have saved nothing before it was interrupted."""
