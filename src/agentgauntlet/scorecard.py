"""The table that ends a run. Nothing scores for want of evidence."""

import sys
from contextlib import suppress

from agentgauntlet.state import State
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.text import counted, excerpt

TITLE = "AgentGauntlet Post-Mortem Scorecard"
_TOTAL = "Total Chaos Events Injected"
_LONGEST_REASON = 500

Row = tuple[str, str]


def say(text: str) -> None:
    """Print in one write. Whatever stdout is, or has become, the agent must not fail for it."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    with suppress(OSError, ValueError):
        print(f"{text}\n".encode(encoding, "replace").decode(encoding), end="", flush=True)


def task_scorecard(state: State, calls_seen: int, engine: WireEngine | None) -> str:
    total = len(state.events)
    rows, notes = [(_TOTAL, str(total))], []
    if state.task_result == "success":
        rows.append(("Task Outcome", "✅ success"))
    elif state.task_result == "failure":
        reason = excerpt(Redactor().text(str(state.task_reason)), _LONGEST_REASON)
        rows.append(("Task Outcome", f"❌ failure ({reason})"))
    if not total:
        rows.append(("Resilience Score", "not tested"))
        unseen = "Call init() first, and name the agent's HTTP library or SDK in `frameworks`."
        notes.append(_why_untested(calls_seen, unseen))
    elif state.task_result:
        rows.append(("Resilience Score", "100%" if state.task_result == "success" else "0%"))
    else:
        rows += _survival(state)
    if not state.task_result:
        notes.append(
            "No task outcome reported, so a wrong answer would go unnoticed. "
            "Call mark_success() or mark_failure()."
        )
    return _table(rows, notes + _warnings(engine))


def proxy_scorecard(engine: WireEngine) -> str:
    counts = engine.session.event_counts
    rows = [(_TOTAL, str(counts.total()))]
    rows += [(f"  {name}", str(count)) for name, count in sorted(counts.items())]
    rows.append(("Calls Seen", str(engine.calls_seen)))
    rows.append(("Resilience Score", "unknown" if counts else "not tested"))
    note = (
        "No task outcome reported: a proxy cannot see it. `agentic-chaos run --upstream URL` can."
        if counts
        else _why_untested(engine.calls_seen, "Point the agent's base URL at the proxy.")
    )
    return _table(rows, [note, *_warnings(engine)])


def _survival(state: State) -> list[Row]:
    fatal = [event["type"] for event in state.events if event["fatal"]]
    recoveries = len(state.events) - len(fatal)
    failures = f"{len(fatal)} (Failed on: {', '.join(dict.fromkeys(fatal)) or 'none'})"
    return [
        ("Agent Recoveries (process survived)", str(recoveries)),
        ("Fatal Failures", failures),
        ("Resilience Score (unverified)", f"{100 * recoveries // len(state.events)}%"),
    ]


def _why_untested(calls_seen: int, advice_if_none: str) -> str:
    if not calls_seen:
        return f"No call was seen. {advice_if_none}"
    return f"{counted(calls_seen, 'call')} seen, and none was hit. Try a higher probability."


def _warnings(engine: WireEngine | None) -> list[str]:
    if engine is None:
        return []
    notes = [f"A bug in agentic-chaos, not in the agent: {bug}" for bug in engine.bugs]
    notes += [f"Out of the injectors' reach: {traffic}" for traffic in engine.uncovered]
    return [excerpt(engine.session.redactor.text(note), _LONGEST_REASON) for note in notes]


def _table(rows: list[Row], notes: list[str]) -> str:
    width = max(len(metric) for metric, _ in rows)
    heading = [("Metric", "Value"), ("-" * width, "-" * min(40, max(len(v) for _, v in rows)))]
    lines = [f"{metric:<{width}}  {value}" for metric, value in heading + rows]
    return "\n".join(["", TITLE, *lines, *notes])
