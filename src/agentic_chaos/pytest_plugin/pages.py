"""The report folder's HTML: a page for each chaos test of this run, and an index of them."""

from collections.abc import Mapping
from pathlib import Path

from agentic_chaos.export.html import IndexEntry, render_index, render_page
from agentic_chaos.export.overview import Overview, overview_of
from agentic_chaos.pytest_plugin.outcome import Outcome
from agentic_chaos.pytest_plugin.result import ChaosResult
from agentic_chaos.support.files import read_json, write_whole
from agentic_chaos.support.text import printable


def write_pages(
    folder: Path, results: Mapping[str, ChaosResult], outcomes: Mapping[str, Outcome]
) -> None:
    entries = []
    for test, outcome in outcomes.items():
        result = results.get(test)
        overview = _saved(folder, result["stem"]) if result else None
        entry = IndexEntry(test, *_verdict(outcome, overview))
        if result and overview:
            link = f"{result['stem']}.html"
            entry = entry._replace(link=link, calls=result["calls"], faults=result["events"])
            write_whole(folder / link, render_page(overview, entry))
        entries.append(entry)
    # An earlier run's index would pass for this one's.
    if entries or (folder / "index.html").exists():
        write_whole(folder / "index.html", render_index(entries))


def _verdict(outcome: Outcome, overview: Overview | None) -> tuple[str, str]:
    """pytest's word, except that a pass needs a report which bears it out."""
    objection = overview.reason if overview and overview.verdict != "passed" else ""
    if outcome.word != "passed":
        return outcome.word, f"{objection} {printable(outcome.reason)}".strip()
    if overview is None:
        return "inconclusive", "pytest passed it, but its report is not in this folder."
    if objection:
        return "inconclusive", f"{objection} pytest passed it all the same."
    return "passed", overview.reason


def _saved(folder: Path, stem: str) -> Overview | None:
    report, verdicts = folder / f"{stem}.chaos.json", folder / f"{stem}.contracts.json"
    if not report.exists():  # A remote xdist worker keeps it.
        return None
    contracts = read_json(verdicts, "contracts file")["results"] if verdicts.exists() else []
    document = read_json(report, "report") | {"contracts": contracts, "is_test": True}
    return overview_of(document, f"The report {report}")
