"""What `explore` says at the end: findings by severity, each with what to do about it."""

from collections.abc import Sequence
from pathlib import Path

from agentic_chaos.cli.output.finding import print_field, print_finding, some, wrapped
from agentic_chaos.cli.output.terminal import say
from agentic_chaos.export.schema import Doubt, Exploration, Finding
from agentic_chaos.support.text import counted

_MAX_REASONS = 6


def print_exploration(found: Exploration, out: Path, tests: Path | None) -> None:
    for finding in found.findings:
        if not finding.accepted:
            print_found(finding, found)
    _print_doubts([doubt for doubt in found.inconclusive if not doubt.accepted])
    say()
    if found.calls:
        say("What this covers")
        for heading, text in found.covered:
            print_field(heading, wrapped(text))
        say()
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


def print_found(finding: Finding, found: Exploration) -> None:
    trial = next(each for each in found.results if each.schedule == finding.schedule)
    print_finding(finding, trial.timeline)


def _print_doubts(doubts: Sequence[Doubt]) -> None:
    by_reason: dict[str, list[str]] = {}
    for doubt in doubts:
        by_reason.setdefault(doubt.reason, []).append(doubt.schedule)
    if doubts:
        say(f"\nCould not judge {counted(len(doubts), 'trial')}:")
    for reason, schedules in list(by_reason.items())[:_MAX_REASONS]:
        say(f"  {reason}\n    {some(schedules)}")
    if len(by_reason) > _MAX_REASONS:
        say("  The report has the other reasons.")
