"""The parts of `explore.json` and of saved reports that the exports read.

Reading checks every type, and spells out the controls in every text, so no export has to.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.text import excerpt, printable
from agentic_chaos.support.times import as_utc


def _plain_time(time: datetime) -> datetime:
    if not 1970 < time.year < 2500:
        raise ValueError("the year is out of range")
    return as_utc(time)


# Trials repeat each other's labels and payloads.
Text = Annotated[str, AfterValidator(lru_cache(maxsize=1024)(printable))]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Seconds = Annotated[float, Field(gt=-1e9, lt=1e9)]
Share = Annotated[float, Field(ge=0, le=1)]
Time = Annotated[datetime, AfterValidator(_plain_time)]
ScheduleText = Annotated[Text, AfterValidator(lambda text: str(Schedule.parse(text)))]
Verdict = Literal["passed", "failed", "inconclusive"]
Severity = Literal["high", "medium", "low"]
SEVERITIES = get_args(Severity)


class Stored(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)


class Usage(Stored):
    input_tokens: Count | None = None
    output_tokens: Count | None = None


@dataclass(slots=True)
class Row:
    """One call of a timeline. A search has many, and as models they take ten times the memory."""

    index: Count
    kind: Text = ""
    label: Text = ""
    write: bool = False
    start: Seconds = 0.0
    end: Seconds = 0.0
    got: Text = ""
    fault: Text | None = None
    retry_of: Count | None = None
    note: Text | None = None
    before: Text = ""
    after: Text = ""
    url: Text = ""
    site: Text = ""
    usage: Usage | None = None

    @property
    def errored(self) -> bool:
        """Anything but a whole reply with a status of success."""
        return not (self.got in ("ok", "running", "") or (self.got.isdigit() and self.got < "400"))


class Symptom(Stored):
    kind: Text
    detail: Text = ""


class Finding(Symptom):
    severity: Severity
    schedule: Text = ""
    also: list[Text] = []
    where: Text | None = None
    advice: Text = ""
    replay: Text = ""
    confirmed: bool = True
    accepted: bool = False

    @property
    def title(self) -> str:
        return f"{self.kind} at {self.where}" if self.where else self.kind


class Doubt(Stored):
    schedule: Text
    reason: Text = ""
    accepted: bool = False


class Trial(Stored):
    schedule: ScheduleText
    outcome: Literal["right", "stopped", "failed", "inconclusive"]
    findings: list[Symptom] = []
    reason: Text = ""
    seconds: Seconds = 0.0
    ending: Text = ""
    stdout: Text = ""
    stderr: Text = ""
    timeline: list[Row] = []
    calls: Count = 0


class Exploration(Stored):
    verdict: Verdict
    reason: Text = ""
    command: list[Text] = []
    exhausted: bool = False
    interrupted: bool = False
    trials: Count = 0
    seconds: Seconds = 0.0
    live_calls: Count = 0
    calls: list[Row] = []
    clean_stdout: Text = ""
    findings: list[Finding]
    inconclusive: list[Doubt] = []
    unseen: list[Text] = []
    fail_on: Severity = "medium"
    replay: Text = ""
    results: list[Trial] = []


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
    pass_rate: Share | None = None
    interval: tuple[Share, Share] | None = None


class FaultRate(Rate):
    fault: Text
    trials: Count


class Cost(Stored):
    seconds: float | None = None
    calls: float | None = None
    tokens: float | None = None


class Repeat(Stored):
    number: Count
    outcome: Literal["passed", "failed", "inconclusive", "unfaulted"]
    reason: Text = ""
    schedule: Text = ""


class Repeats(Rate):
    """What `run --trials` adds."""

    ran: Count
    failed: Count
    inconclusive: Count = 0
    unfaulted: Count = 0
    pass_k: dict[Text, Share] = {}
    min_pass_rate: Share | None = None
    shown: Count | None = None
    by_fault: list[FaultRate] = []
    extra: Cost | None = None
    each: list[Repeat] = []


class Run(Stored):
    verdict: Verdict
    reason: Text = ""
    schedule: Text = ""
    seed: int | None = None
    findings: list[Finding] = []
    timeline: list[Row] = []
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
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        field = ".".join(map(str, first["loc"]))
        problem = excerpt(f"{field or 'top level'}: {first['msg']}", 250)
        raise UsageError(f"{source} is damaged ({problem}).") from None
