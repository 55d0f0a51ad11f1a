"""What the judge makes of a test whose own assertions held."""

from agentic_chaos.contracts.evidence import intercepted_calls
from agentic_chaos.models import ChaosReport
from agentic_chaos.pytest_plugin.marker import Experiment
from agentic_chaos.pytest_plugin.result import NO_CALL
from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.judge import judge, reaches
from agentic_chaos.verdict.trace import Ruling, Trace


def objection_to(report: ChaosReport, experiment: Experiment) -> str:
    """Why the test must not pass, if it must not."""
    if experiment.dry_run or not (experiment.at or experiment.intercept):
        return ""
    if not report.injections:
        why = f"none of {len(report.calls)} call(s) was hit" if report.calls else NO_CALL
        return f"chaos inconclusive: no fault fired ({why})"
    evidence = Evidence(Trace(intercepted_calls(report.calls), check=Ruling(right=True)))
    symptoms, doubt, *_ = judge(evidence)
    found = [
        f"chaos finding: {each.kind}: {each.detail}\n  Fix: {each.advice}"
        for each in symptoms
        if reaches(each.severity, "medium")
    ]
    if found or not (doubt and evidence.hits):
        return "\n".join(found)
    return f"chaos inconclusive: {doubt}"
