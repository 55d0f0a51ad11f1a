import re
from textwrap import indent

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
