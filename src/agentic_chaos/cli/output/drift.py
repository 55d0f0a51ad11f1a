"""What `drift compare` prints."""

from agentic_chaos.cli.output.terminal import say, table
from agentic_chaos.drift.models import DriftFinding, DriftReport


def print_drift(report: DriftReport) -> None:
    say("Drift Findings")
    table([("Signal", "Changed", "Score", "Message"), *map(_row, report.findings)])
    say(f"Drift detected: {_yes_or_no(report.has_drift)}")


def _row(finding: DriftFinding) -> tuple[str, ...]:
    score = "-" if finding.score is None else f"{finding.score:.3f} / {finding.threshold:.3f}"
    return finding.kind, _yes_or_no(finding.changed), score, finding.message


def _yes_or_no(value: bool) -> str:
    return "yes" if value else "no"
