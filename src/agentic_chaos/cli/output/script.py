"""What `chaos run` and `agent run` print after the script."""

from collections import Counter
from traceback import walk_tb
from typing import Any

from agentic_chaos.cli.output.terminal import table
from agentic_chaos.contracts.evidence import step_of
from agentic_chaos.models import AgentTopology, ChaosReport
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.text import counted, printable


def print_escape(escaped: BaseException, redactor: Redactor) -> None:
    _say(redactor.text(f"Script raised under chaos: {escaped!r}"))
    if isinstance(escaped, SystemExit):
        return
    for frame, line in walk_tb(escaped.__traceback__):
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in ("agentic_chaos", "runpy"):
            _say(f"  {frame.f_code.co_filename}:{line} in {frame.f_code.co_name}")


def print_events(report: ChaosReport) -> None:
    if report.aborted:
        reason = report.abort_reason or {}
        _say(
            f"Chaos aborted: {reason.get('threshold')} "
            f"(limit {reason.get('limit')}, observed {reason.get('observed')})"
        )
    if report.dry_run:
        _say(f"Dry run: {counted(len(report.planned_events), 'planned fault')}, none injected.")
    if report.chaos_events:
        _say("Chaos Events")
    if any(event.get("fidelity_score") is not None for event in report.chaos_events):
        heading = ("Step", "Fault", "Outcome", "Fidelity", "Message")
        table([heading, *map(_scored_row, report.chaos_events)])
    else:
        for event in report.chaos_events or report.planned_events:
            message = f": {event['message']}" if event.get("message") else ""
            _say(f"  {step_of(event) or '-'}: {event['fault_type']} [{event['outcome']}]{message}")
    if not report.chaos_events:
        _say("No faults triggered.")
    if not report.calls:
        _say("No instrumented call was seen. For a program with no wrappers: agentic-chaos run")


def print_topology(report: ChaosReport, framework: str) -> None:
    topology = AgentTopology.model_validate(report.agent_topology or {})
    _say(f"Agent Topology (framework: {framework})")
    if not topology.nodes:
        _say("  None was recorded. Give a TopologyTracker to wrap_tool and wrap_node.")
    for node in topology.nodes:
        _say(f"  {node.name} ({node.type})")
    names = {node.id: node.name for node in topology.nodes}
    routes = Counter((edge.source_id, edge.target_id, edge.message_type) for edge in topology.edges)
    for (source, target, kind), times in routes.items():
        _say(f"  {names.get(source)} -> {names.get(target)}: {kind}, {counted(times, 'time')}")


def _scored_row(event: dict[str, Any]) -> tuple[str, ...]:
    score = "-" if event["fidelity_score"] is None else f"{event['fidelity_score']:.2f}"
    return step_of(event) or "-", event["fault_type"], event["outcome"], score, event["message"]


def _say(text: str) -> None:
    print(printable(" ".join(text.splitlines())))
