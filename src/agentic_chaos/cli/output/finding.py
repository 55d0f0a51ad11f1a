"""One finding, as `explore`, `replay` and `run` print it."""

import shutil
import textwrap
from collections.abc import Sequence

from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY
from agentic_chaos.chaos.schedule import Schedule, Strike
from agentic_chaos.cli.output.terminal import say
from agentic_chaos.export.schema import Finding, Row, SourceLine, Variant
from agentic_chaos.support.text import excerpt

_MAX_SCHEDULES = 4
_MAX_VARIANTS = 3
_MARGIN = 12
_MAX_CODE = 110


def print_finding(finding: Finding, timeline: Sequence[Row] = (), *, err: bool = False) -> None:
    """`timeline` is that of the finding's trial, for a finding that has a schedule."""
    labels = [row.label for row in timeline if row.fault]
    strikes = Schedule.parse(finding.schedule).strikes if labels else ()
    variants = {each.schedule: each for each in finding.variants[:_MAX_VARIANTS]}
    also = [_variant(each, finding) for each in variants.values()]
    also.append(some([_short(each) for each in finding.also if each not in variants]))
    places = max((len(each.where) for each in (*finding.frames, *finding.lines)), default=0)
    fields = [
        ("Test", [finding.test] if finding.test else []),
        *(
            (
                "then" if n else "Injected",
                wrapped(_describe(strike, labels[min(n, len(labels) - 1)])),
            )
            for n, strike in enumerate(strikes)
        ),
        ("Result", wrapped(finding.detail)),
        ("Stack", [_source(each, places) for each in finding.frames]),
        ("Look at", [_source(each, places) for each in finding.lines]),
        ("Also", [line for text in also for line in wrapped(text)]),
        ("Fix", wrapped(finding.advice)),
        ("Replay", [finding.replay] if finding.replay else []),
    ]
    say(err=err)
    say(
        finding.title + ("" if finding.confirmed else " (unconfirmed)"),
        tag=finding.severity,
        err=err,
    )
    for name, lines in fields:
        print_field(name, lines, err=err)


def wrapped(text: str) -> list[str]:
    width = max(60, min(100, shutil.get_terminal_size((100, 24)).columns))
    return textwrap.wrap(text, width - _MARGIN, break_on_hyphens=False)


def print_field(name: str, lines: Sequence[str], *, err: bool = False) -> None:
    for place, line in enumerate(lines):
        say(f"  {'' if place else name}".ljust(_MARGIN) + line, err=err)


def some(schedules: Sequence[str]) -> str:
    more = len(schedules) - _MAX_SCHEDULES
    return "  ".join(schedules[:_MAX_SCHEDULES]) + (f"  and {more} more" if more > 0 else "")


def _variant(variant: Variant, finding: Finding) -> str:
    where = "" if variant.where in ("", finding.where) else f" at {variant.where}"
    return f"{_short(variant.schedule)}{where}. {variant.detail}"


def _short(schedule: str) -> str:
    """Without its test, which the finding has named."""
    return schedule.rpartition("/")[2]


def _source(line: SourceLine, places: int) -> str:
    note = f"  <- {line.note}" if line.note else ""
    return f"{line.where:<{places}}  {excerpt(line.code, _MAX_CODE)}{note}".rstrip()


def _describe(strike: Strike, label: str) -> str:
    times = f", {strike.length} times in a row" if strike.length > 1 else ""
    summary = FAULT_REGISTRY[strike.fault].summary.rstrip(".")
    return f"{strike} at {label}{times}. {summary}."
