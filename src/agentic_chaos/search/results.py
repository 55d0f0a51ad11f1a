"""What a search found, and `explore.json`."""

from typing import NamedTuple

from agentic_chaos.protocols.json_data import Json
from agentic_chaos.search.trial import Trial
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import StrPath, check_format, read_json
from agentic_chaos.trials.findings import EXIT_CODES
from agentic_chaos.trials.timeline import Row

FORMAT = 1


class Finding(NamedTuple):
    kind: str
    severity: str
    schedule: str
    """The smallest that shows it."""
    also: list[str]
    """Other schedules that fail for the same cause."""
    where: str | None
    detail: str
    advice: str
    replay: str
    """A command to paste."""
    confirmed: bool
    """It recurred in a fresh process. False only if the search was interrupted first."""
    accepted: bool
    """`--accept` knew all of its schedules, so it does not count."""


class Doubt(NamedTuple):
    schedule: str
    reason: str
    accepted: bool = False


class Exploration(NamedTuple):
    verdict: str
    reason: str
    command: list[str]
    exhausted: bool = False
    interrupted: bool = False
    trials: int = 0
    trial_seconds: float = 0.0
    seconds: float = 0.0
    live_calls: int = 0
    calls: tuple[Row, ...] = ()
    """The clean run."""
    findings: tuple[Finding, ...] = ()
    inconclusive: tuple[Doubt, ...] = ()
    unseen: tuple[str, ...] = ()
    """What the search could not put to the test."""
    fail_on: str = "medium"
    replay: str = ""
    """The command that repeats a trial, with SCHEDULE in its schedule's place."""
    clean_stdout: str = ""
    """Its end."""
    results: tuple[Trial, ...] = ()

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def as_json(self) -> Json:
        return {
            "format": FORMAT,
            **self._asdict(),
            "findings": [finding._asdict() for finding in self.findings],
            "inconclusive": [doubt._asdict() for doubt in self.inconclusive],
            "results": [trial.as_json() for trial in self.results],
        }


def _read_accepted(path: StrPath) -> Json:
    """Only kinds and schedules are required, since people trim these files by hand."""
    source = f"The search result {path}"
    stored = read_json(path, "search result")
    if not (isinstance(stored, dict) and "findings" in stored and "verdict" in stored):
        raise UsageError(f"{source} is not one: give an explore.json that explore wrote.")
    check_format(stored.get("format"), FORMAT, source)
    for name, required in (("findings", ("kind", "schedule")), ("inconclusive", ("schedule",))):
        rows = stored.setdefault(name, [])
        if not isinstance(rows, list) or not all(
            isinstance(row, dict)
            and all(isinstance(row.get(field), str) for field in required)
            and isinstance(row.get("also", []), list)
            for row in rows
        ):
            raise UsageError(
                f"{source} is damaged: each of '{name}' needs {' and '.join(required)}."
            )
    return stored


def load_accepted(path: StrPath) -> set[tuple[str, str]]:
    """Each (kind, schedule) that an earlier search found, with "inconclusive" as a kind."""
    stored = _read_accepted(path)
    known = {("inconclusive", row["schedule"]) for row in stored["inconclusive"]}
    for row in stored["findings"]:
        known |= {(row["kind"], str(each)) for each in (row["schedule"], *row.get("also", []))}
    return {(kind.strip().lower(), schedule.strip().lower()) for kind, schedule in known}
