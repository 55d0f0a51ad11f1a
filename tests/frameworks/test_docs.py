import re
from textwrap import indent

import pytest

from agentic_chaos.search.framework_advice import advice_for
from tests.frameworks.table import PAGE, tables
from tests.support.frameworks import EXAMPLES, LIBRARIES


def test_every_snippet_comes_from_a_fixed_example():
    sources = [path.read_text() for path in (EXAMPLES / "fixed").glob("*.*")]
    pages = PAGE.read_text() + PAGE.with_name("node.md").read_text()
    snippets = re.findall(r"(?s)```(?:python|js)\n(.*?)```", pages)
    assert len(snippets) >= 8
    for piece in (piece for snippet in snippets for piece in snippet.split("\n\n")):
        forms = [indent(piece.strip("\n"), " " * depth) for depth in range(0, 12, 2)]
        assert any(form in source for form in forms for source in sources), piece


def test_the_tables_are_of_the_tested_versions():
    page = PAGE.read_text()
    assert [each.name for each in LIBRARIES if f"{each.title} {each.version} |" not in page] == []


def test_a_cell_shows_the_worst_outcome_at_any_call():
    def trial(schedule, outcome, *kinds):
        return {"schedule": schedule, "outcome": outcome, "findings": [{"kind": k} for k in kinds]}

    results = [
        trial("0:stall", "failed", "slow_recovery"),
        trial("2:stall", "failed", "crash", "hang"),
        trial("1:stall", "right"),
        trial("0-2:overloaded", "stopped"),
    ]
    calls = [{"kind": kind} for kind in ("model", "tool", "model")]
    text = tables({"A 1.0": {"calls": calls, "results": results}})
    rows = [line for line in text.splitlines() if "`" in line]
    assert rows == ["| `overloaded` x3 | stops |", "| `stall` | **hang** |", "| `stall` | ok |"]


@pytest.mark.parametrize(
    ("kind", "fault", "modules", "words"),
    [
        ("hang", "stall", {"langgraph", "langchain_openai"}, "ChatOpenAI"),
        ("hang", "stall", {"mcp"}, "read_timeout_seconds"),
        ("duplicate_side_effect", "overloaded", {"crewai", "litellm"}, "max_retry_limit=0"),
        ("duplicate_side_effect", "duplicate_tool_call", {"crewai"}, None),
        ("unbounded_loop", "tool_loop", {"crewai", "litellm"}, None),
        ("hang", "stall", {"openai"}, None),
        ("retry_storm", "outage", {"openai"}, "max_retries=0"),
        ("retry_storm", "outage", {"npm:node", "npm:openai"}, "maxRetries: 0"),
        ("slow_recovery", "stall", {"npm:node", "npm:@langchain/core"}, "timeout: 30_000"),
    ],
)
def test_advice_fits_the_framework_and_the_finding(kind, fault, modules, words):
    advice = advice_for(kind, fault, modules)
    assert words in advice if words else advice is None


def test_advice_is_in_the_language_of_the_findings_place():
    mixed = {"langgraph", "npm:node"}
    assert "ChatOpenAI" in advice_for("hang", "stall", mixed, "app.py:7")
    assert "AbortSignal" in advice_for("hang", "stall", mixed, "client.mjs:2")
