"""What `explore` says at the end: findings by severity, each with what to do about it."""

import shutil
import textwrap
from collections.abc import Sequence
from pathlib import Path

from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY
from agentic_chaos.chaos.schedule import Schedule, Strike
from agentic_chaos.cli.output.terminal import say
from agentic_chaos.export.schema import Doubt, Exploration, Finding
from agentic_chaos.support.text import counted

_MAX_SCHEDULES = 4
_MAX_REASONS = 6
_MARGIN = 12


def print_exploration(found: Exploration, out: Path, tests: Path | None) -> None:
    for finding in found.findings:
        if not finding.accepted:
            print_finding(finding, found)
    _print_doubts([doubt for doubt in found.inconclusive if not doubt.accepted])
    say()
    if found.calls:
        for blind_spot in found.unseen:
            say(blind_spot)
        if accepted := sum(finding.accepted for finding in found.findings):
            say(f"{counted(accepted, 'finding')} accepted earlier.")
        say(totals(found))
        say(f"Report: {out / 'report.html'}")
    if tests:
        say(f"Tests: {tests}" if found.findings else "No finding, so no test was written.")
    say(found.reason, tag=found.verdict)


def totals(found: Exploration) -> str:
    reach = "exhausted" if found.exhausted else "not exhausted"
    return (
        f"{counted(found.trials, 'trial')} at {counted(len(found.calls), 'call')} in "
        f"{found.seconds:.1f} s, with {counted(found.live_calls, 'live model call')}. "
        f"The search was {reach}."
    )


def print_finding(finding: Finding, found: Exploration) -> None:
    where = f" at {finding.where}" if finding.where else ""
    doubt = "" if finding.confirmed else " (unconfirmed)"
    say()
    say(finding.kind + where + doubt, tag=finding.severity)
    if finding.test:
        say(f"  {'Test':<{_MARGIN - 2}}{finding.test}")
    trial = next(each for each in found.results if each.schedule == finding.schedule)
    labels = [row.label for row in trial.timeline if row.fault]
    strikes = Schedule.parse(finding.schedule).strikes
    for position, strike in enumerate(strikes):
        label = labels[min(position, len(labels) - 1)]
        _field("then" if position else "Injected", _describe(strike, label))
    _field("Result", finding.detail)
    if finding.also:
        _field("Also", _some([each.rpartition("/")[2] for each in finding.also]))
    _field("Fix", finding.advice)
    say(f"  {'Replay':<{_MARGIN - 2}}{finding.replay}")


def _describe(strike: Strike, label: str) -> str:
    times = f", {strike.length} times in a row" if strike.length > 1 else ""
    summary = FAULT_REGISTRY[strike.fault].summary.rstrip(".")
    return f"{strike} at {label}{times}. {summary}."


def _print_doubts(doubts: Sequence[Doubt]) -> None:
    by_reason: dict[str, list[str]] = {}
    for doubt in doubts:
        by_reason.setdefault(doubt.reason, []).append(doubt.schedule)
    if doubts:
        say(f"\nCould not judge {counted(len(doubts), 'trial')}:")
    for reason, schedules in list(by_reason.items())[:_MAX_REASONS]:
        say(f"  {reason}\n    {_some(schedules)}")
    if len(by_reason) > _MAX_REASONS:
        say("  The report has the other reasons.")


def _some(schedules: Sequence[str]) -> str:
    more = len(schedules) - _MAX_SCHEDULES
    return "  ".join(schedules[:_MAX_SCHEDULES]) + (f"  and {more} more" if more > 0 else "")


def _field(name: str, text: str) -> None:
    width = max(60, min(100, shutil.get_terminal_size((100, 24)).columns))
    first = f"  {name}".ljust(_MARGIN)
    wrapper = textwrap.TextWrapper(width, first, " " * _MARGIN, break_on_hyphens=False)
    say(wrapper.fill(text))
