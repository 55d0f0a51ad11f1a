"""Stored results: `explore.json`, and the parts of a saved report. Writers and readers share this.

Reading checks every type, and spells out the controls in every text, so no export has to.
"""

from dataclasses import dataclass, fields
from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    ValidationInfo,
)

from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.support.errors import UsageError, first_problem
from agentic_chaos.support.text import counted, printable
from agentic_chaos.support.times import as_utc
from agentic_chaos.verdict.rule import Severity

SEARCH_FORMAT = 1
EXIT_CODES = {"passed": 0, "failed": 1, "inconclusive": 3}

# Trials repeat each other's labels and payloads.
_printable = lru_cache(maxsize=1024)(printable)


def _for_showing(text: str, info: ValidationInfo) -> str:
    return _printable(text) if info.context else text


def _plain_time(time: datetime) -> datetime:
    if not 1970 < time.year < 2500:
        raise ValueError("the year is out of range")
    return as_utc(time)


Text = Annotated[str, AfterValidator(_for_showing)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Seconds = Annotated[float, Field(gt=-1e9, lt=1e9)]
Share = Annotated[float, Field(ge=0, le=1)]
Time = Annotated[datetime, AfterValidator(_plain_time)]
ScheduleText = Annotated[Text, AfterValidator(lambda text: str(Schedule.parse(text)))]
Verdict = Literal["passed", "failed", "inconclusive"]
RunOutcome = Literal["passed", "failed", "inconclusive", "unfaulted"]
""""unfaulted" is for a run in which no fault fired and nothing failed."""


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Usage(Stored):
    input_tokens: Count | None = None
    output_tokens: Count | None = None


@dataclass(frozen=True, slots=True)
class Message:
    """One thing that a call said or heard."""

    role: Literal["system", "user", "assistant", "call", "tool", "arguments", "result", "note"]
    """A model's "call" asks for a tool, and "tool" is the result as the model was told it.

    "arguments" and "result" are a request and its reply on the wire. A "note" is ours.
    """
    text: Text
    name: Text = ""
    """The tool's."""


@dataclass(slots=True)
class Row:
    """One call of a timeline. A search has many, and as models they take ten times the memory."""

    index: Count | None = None
    """None for a local tool."""
    kind: Text = ""
    label: Text = ""
    write: bool = False
    start: Seconds = 0.0
    end: Seconds = 0.0
    got: Text = ""
    errored: bool | None = None
    damaged: bool = False
    fault: Text | None = None
    retry_of: Count | None = None
    note: Text | None = None
    asked: tuple[str, ...] = ()
    """The ids, in `messages`, of what was new in the request."""
    answered: tuple[str, ...] = ()
    """Those of the reply that the agent got."""
    intended: tuple[str, ...] = ()
    """Those of the true reply, if a fault changed it or lost it."""
    history: Count | None = None
    """How many turns a model's request had."""
    before: Text = ""
    """Results of 0.7 have this and `after` in place of `intended` and `answered`."""
    after: Text = ""
    method: Text = ""
    url: Text = ""
    life: Count | None = None
    """2 or more, once the agent has been resumed."""
    site: Text = ""
    subject: Text = ""
    """Equal for the same call in another recording, wherever it stands there."""
    alike: Count | None = None
    """Equal for the clean run's calls that one place in the code makes in the same way."""
    faults: tuple[Text, ...] = ()
    """Those that apply to it. Only in the clean run of a search that was not exhausted."""
    usage: Usage | None = None

    def __post_init__(self) -> None:
        if self.errored is None:  # Files of 0.7 say this only in words.
            status, _, rest = self.got.partition(", ")
            fine = status in ("returned", "") or (status.isdigit() and status < "400")
            self.damaged = rest == "damaged"
            self.errored = not fine or rest not in ("", "damaged")

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def as_json(self) -> dict[str, Any]:
        pairs = zip(_ROW_FIELDS, _row_values(self), strict=True)
        return {name: value for name, value in pairs if value or value not in (None, "", ())}


_ROW_FIELDS = [field.name for field in fields(Row)]
_row_values = attrgetter(*_ROW_FIELDS)
StoredRow = Annotated[Row, PlainSerializer(Row.as_json)]


class Symptom(Stored):
    kind: Text
    detail: Text = ""


class TrialSymptom(Symptom):
    severity: Severity | None = None
    """Results of 0.7 have it only in the finding of this kind."""


class SourceLine(Stored):
    """A line of the agent's own code."""

    where: Text
    """As "agent.py:41"."""
    code: Text = ""
    """Without its indentation. Empty if the file could not be read."""
    note: Text = ""
    """Why it is shown, as in "only under the fault" or "ran more often"."""


class Variant(Stored):
    """Another way in which a finding's cause shows."""

    schedule: Text
    where: Text = ""
    detail: Text = ""


class Finding(Symptom):
    severity: Severity
    schedule: Text = ""
    """The smallest that shows it."""
    also: list[Text] = []
    """Other schedules that fail for the same cause."""
    variants: list[Variant] = []
    """One of those for each other way in which it shows."""
    test: Text | None = None
    where: Text | None = None
    frames: list[SourceLine] = []
    """The calls that led to `where`, innermost first."""
    lines: list[SourceLine] = []
    """Other lines that had a part in it, in the order of their files."""
    advice: Text = ""
    replay: Text = ""
    confirmed: bool = True
    """It recurred when it was run again. False only if the search was interrupted first."""
    accepted: bool = False
    """`--accept` knew all of its schedules, so it does not count."""

    @property
    def title(self) -> str:
        return f"{self.kind} at {self.where}" if self.where else self.kind


class Doubt(Stored):
    schedule: Text
    reason: Text = ""
    accepted: bool = False
    is_trial: bool = True
    """False for a whole test that could not be searched, which `schedule` then names."""


class Story(Stored):
    """What a report keeps of one trial."""

    findings: list[TrialSymptom] = []
    seconds: Seconds = 0.0
    ending: Text = ""
    stdout: Text = ""
    stderr: Text = ""
    timeline: list[StoredRow] = []
    calls: Count = 0
    skipped: Count | None = None
    """How many calls came before those of `timeline`."""


class Trial(Story):
    schedule: ScheduleText
    outcome: Literal["right", "stopped", "failed", "inconclusive"]
    reason: Text = ""


Criterion = Literal["test", "check", "expect", "mark", "output", "writes", "state"]
_CRITERIA: dict[Criterion, str] = {
    "test": "the test's assertions",
    "check": "--check",
    "expect": "--expect",
    "mark": "the agent's own mark",
    "output": "the clean run's output",
    "writes": "the clean run's writes",
    "state": "what its tools did to files and rows",
}
_SANDBOXES = {
    "private": "Each trial had its own files and network.",
    "confined": "Trials were denied the network, and files outside their scratch folder.",
    "none": "Only hooks inside the agent kept trials from changing things.",
}


class Coverage(Stored):
    """What a search's verdict rests on."""

    planned: Count = 0
    """The trials that it would have run with no --max-trials."""
    writes_not_hit: tuple[Text, ...] = ()
    """The labels of the clean run's writes at which no fault fired."""
    faults_left_out: tuple[Text, ...] = ()
    """The default faults that apply to some call, and were never tried."""
    judged_by: tuple[Criterion, ...] = ()
    lifted: tuple[Text, ...] = ()
    """The options that lifted a guard, as they were given."""


class Exploration(Stored):
    format: int = SEARCH_FORMAT
    verdict: Verdict
    reason: Text = ""
    command: list[Text] = []
    started: Time | None = None
    sandbox: Literal["private", "confined", "none"] | None = None
    exhaustive: bool = True
    """Faults were tried at every call, and not only at some of those that are alike."""
    exhausted: bool = False
    interrupted: bool = False
    trials: Count = 0
    trial_seconds: Seconds = 0.0
    seconds: Seconds = 0.0
    live_calls: Count = 0
    calls: tuple[StoredRow, ...] = ()
    """Those of the clean run."""
    findings: tuple[Finding, ...]
    inconclusive: tuple[Doubt, ...] = ()
    unseen: tuple[Text, ...] = ()
    """What the search did not try, or could not judge."""
    unapplied: tuple[Text, ...] = ()
    """The faults that were named, and that apply to no call."""
    coverage: Coverage | None = None
    """None if no search began, and in results of 0.7."""
    fail_on: Severity = "medium"
    replay: Text = ""
    """The command that repeats a trial, with SCHEDULE in its schedule's place."""
    clean_stdout: Text = ""
    """The last 600 characters of the clean run's stdout."""
    results: tuple[Trial, ...] = ()
    messages: dict[str, Message] = {}
    """By the ids that calls name."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def covered(self) -> list[tuple[str, str]]:
        """`coverage` and `sandbox` for people, as headings and their text."""
        if (coverage := self.coverage) is None:
            return []
        of = f"{self.trials:,} of " if self.trials < coverage.planned else ""
        trials = counted(max(self.trials, coverage.planned), "trial")
        rows = {
            "Tried": f"{of}{trials} at {counted(len(self.calls), 'call')}",
            "Never hit": ", ".join(f"the write {each}" for each in coverage.writes_not_hit),
            "Left out": ", ".join(coverage.faults_left_out),
            "Judged by": ", ".join(_CRITERIA[each] for each in coverage.judged_by)
            or "its exit code and calls alone",
            "Sandbox": f"{self.sandbox}. {_SANDBOXES[self.sandbox]}" if self.sandbox else "",
            "Unguarded": ", ".join(coverage.lifted),
        }
        return [(heading, text) for heading, text in rows.items() if text]


class Contract(Stored):
    contract: Text
    status: Verdict
    message: Text = ""


class Verdicts(Stored):
    """What `--save-contracts` writes."""

    report_id: str
    results: list[Contract]


class Rate(Stored):
    passed: Count
    trials: Count = 0
    """Those that passed or failed."""
    pass_rate: Share | None = None
    interval: tuple[Share, Share] | None = None

    @property
    def told(self) -> str:
        low, high = self.interval or (0, 1)
        return f"{self.pass_rate or 0:.1%} (95% interval {low:.1%} to {high:.1%})"


class FaultRate(Rate):
    fault: Text


class Effort(Stored):
    seconds: float | None = None
    """From the first call to the last, so that forks and fresh starts compare."""
    calls: int | float | None = None
    tokens: int | float | None = None


class Repeat(Effort):
    number: Count
    """From 1. The clean run is 0."""
    seed: int = 0
    outcome: RunOutcome
    reason: Text = ""
    schedule: Literal[""] | ScheduleText = ""
    kinds: list[Text] = []
    story: Story | None = None
    """Only if it failed or could not be judged."""
    findings: list[Finding] = []
    """Those of `story`, with their places and advice."""


class Repeats(Rate):
    """What `run --trials` adds."""

    asked: Count = 0
    ran: Count
    interrupted: bool = False
    failed: Count
    inconclusive: Count = 0
    unfaulted: Count = 0
    pass_k: dict[Text, Share] = {}
    min_pass_rate: Share | None = None
    trials_needed: Count | None = None
    shown: Count | None = None
    by_fault: list[FaultRate] = []
    baseline: Effort | None = None
    extra: Effort | None = None
    each: list[Repeat] = []
    messages: dict[str, Message] = {}


class Run(Stored):
    verdict: Verdict
    reason: Text = ""
    schedule: Text = ""
    seed: int | None = None
    exit_code: int | None = None
    seconds: Seconds = 0.0
    fail_on: Severity = "low"
    findings: list[Finding] = []
    timeline: list[StoredRow] = []
    messages: dict[str, Message] = {}
    contracts: list[Contract] = []
    trials: Repeats | None = None


class Event(Stored):
    fault_type: Text | None = None
    step_id: Text | int | None = None
    step_name: Text | None = None
    outcome: Text | None = None
    message: Text | None = None


class LoggedCall(Stored):
    index: Count | None = None
    role: Text = ""
    step_id: Text | int | None = None
    step_name: Text | None = None
    started_at: Time | None = None
    duration_s: Seconds | None = None
    status: Text = ""
    error_type: Text | None = None
    fault_type: Text | None = None
    http_status: Count | None = None
    write: bool = False
    damaged: bool = False
    url: Text = ""
    usage: Usage | None = None


class Error(Stored):
    type: Text = "An error"
    message: Text = ""


class Session(Stored):
    """A ChaosReport, and what its reader knows besides."""

    name: Text
    start_time: Time
    end_time: Time | None = None
    chaos_events: list[Event] = []
    planned_events: list[Event] = []
    aborted: bool = False
    dry_run: bool = False
    cost_usd: float = 0.0
    calls: list[LoggedCall] = []
    calls_dropped: Count = 0
    unhandled_error: Error | None = None
    run: Run | None = None
    contracts: list[Contract] = []
    """The verdicts of contracts that were checked on it."""
    is_test: bool = False
    """It covers a test, whose assertions judged the agent."""


Model = TypeVar("Model", bound=Stored)


def read(model: type[Model], data: object, source: str) -> Model:
    """`source` starts the error's sentence."""
    try:
        return model.model_validate(data, context={"shown": True})
    except ValidationError as error:
        raise UsageError(f"{source} is damaged ({first_problem(error)}).") from None


def is_exploration(document: object) -> bool:
    return isinstance(document, dict) and "verdict" in document and "findings" in document
