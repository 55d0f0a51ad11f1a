"""The data that the page's script draws. `page/script/data.js` unpacks it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from operator import attrgetter

from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.export.grid import grid_of
from agentic_chaos.export.overview import Overview
from agentic_chaos.export.schema import Message, Row, Story, Trial
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.verdict.judge import SEVERITIES
from agentic_chaos.verdict.rule import Severity

_PLAIN = (
    *("index", "label", "url", "write", "got", "errored", "damaged"),
    *("fault", "note", "life", "retry_of", "history"),
)
_plain_fields = attrgetter(*_PLAIN)
_said_fields = attrgetter("asked", "answered", "intended", "before", "after")


def page_data(overview: Overview) -> Json:
    pack = _Packer(overview.messages)
    schedules = [Schedule.parse(trial.schedule) for trial in overview.trials]
    return {
        "fields": _PLAIN,
        "calls": pack.timeline(overview.calls),
        "tests": [row.site.rpartition("/")[0] for row in overview.calls],
        "stdout": overview.clean_stdout,
        "replay": "--at SCHEDULE" if overview.repeats else overview.replay,
        "trials": [*_searched(overview, schedules, pack), *_repeated(overview, pack)],
        **grid_of(overview, schedules),
        "shared": pack.shared,
    }


class _Packer:
    """Trials repeat each other, so what they share is stored once, in `shared`."""

    def __init__(self, messages: Mapping[str, Message]) -> None:
        self.shared: list[object] = []
        self._messages = messages
        self._places: dict[Hashable, int] = {}
        self._calls: dict[Hashable, int] = {}

    def trial(self, story: Story, reason: str, findings: Sequence[int | None]) -> list[object]:
        """`findings` has, for each of the story's, the number of the report's that explains it."""
        shown = zip(story.findings, findings, strict=True)
        told = reason, story.ending, tuple((each.kind, each.detail, at) for each, at in shown)
        # Results of 0.7 do not say what they skipped, and number every call.
        first = story.timeline[0].index if story.timeline else 0
        return [
            story.seconds,
            story.calls,
            (first or 0) if story.skipped is None else story.skipped,
            *map(self._share, (told, story.stdout, story.stderr)),
            self.timeline(story.timeline),
        ]

    def timeline(self, rows: Sequence[Row]) -> list[int]:
        """Three numbers for each call: what it was, its start and its length in milliseconds."""
        packed = []
        for row in rows:
            key = _plain_fields(row), _said_fields(row)
            if (call := self._calls.get(key)) is None:
                call = self._calls[key] = self._share((*self._said(row), *key[0]))
            packed += [call, round(row.start * 1000), round((row.end - row.start) * 1000)]
        return packed

    def _said(self, row: Row) -> Iterator[tuple[int, ...]]:
        for ids, old in ((row.asked, ""), (row.answered, row.after), (row.intended, row.before)):
            said = [self._messages[each] for each in ids if each in self._messages]
            said += [Message("result", old)] if old else []
            yield tuple(self._share((each.role, each.name, each.text)) for each in said)

    def _share(self, value: Hashable) -> int:
        place = self._places.setdefault(value, len(self.shared))
        if place == len(self.shared):
            self.shared.append(value)
        return place


def _searched(
    overview: Overview, schedules: Sequence[Schedule], pack: _Packer
) -> Iterator[list[object]]:
    severities = {finding.kind: finding.severity for finding in overview.findings}
    # A finding lists only the shortest burst that shows it, and explains the longer ones too.
    starts = {
        trial.schedule: (test, *(strike._replace(last=0) for strike in strikes))
        for trial, (strikes, test) in zip(overview.trials, schedules, strict=True)
    }
    numbers = {
        (finding.kind, starts.get(schedule)): number
        for number, finding in enumerate(overview.findings)
        for schedule in (finding.schedule, *finding.also)
    }
    for trial in overview.trials:
        findings = [numbers.get((each.kind, starts[trial.schedule])) for each in trial.findings]
        yield [trial.schedule, _mark(trial, severities), *pack.trial(trial, trial.reason, findings)]


def _repeated(overview: Overview, pack: _Packer) -> Iterator[list[object]]:
    numbers = {finding.title: number for number, finding in enumerate(overview.findings)}
    for each in overview.repeats.each if overview.repeats else ():
        if story := each.story:
            own = {finding.kind: numbers[finding.title] for finding in each.findings}
            packed = pack.trial(story, each.reason, [own.get(s.kind) for s in story.findings])
            yield [str(each.number), each.outcome, *packed, each.schedule]


def _mark(trial: Trial, severities: Mapping[str, Severity]) -> str:
    """Its outcome, or for a failure, its worst severity."""
    if trial.outcome != "failed":
        return trial.outcome
    found = (each.severity or severities.get(each.kind, "high") for each in trial.findings)
    return min(found, key=SEVERITIES.index, default="high")
