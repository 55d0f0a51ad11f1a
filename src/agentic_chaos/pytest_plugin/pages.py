"""The report folder's HTML: a page for each chaos test of this run, and an index of them."""

from collections.abc import Mapping
from pathlib import Path

from agentic_chaos.export.html import IndexEntry, render_index, render_page
from agentic_chaos.export.overview import Overview, overview_of
from agentic_chaos.pytest_plugin.result import ChaosResult
from agentic_chaos.support.files import read_json, write_whole


def write_pages(
    folder: Path, results: Mapping[str, ChaosResult], failed_in: Mapping[str, str]
) -> None:
    """`failed_in` has the phase in which pytest saw each failed test fail."""
    entries = []
    for test in {*results, *failed_in}:
        result = results.get(test)
        overview = _saved(folder, result["stem"]) if result else None
        failure = f"The test failed in its {failed_in.get(test)} phase: see pytest's output."
        if result and overview:
            if test in failed_in and overview.verdict != "failed" and not result["failures"]:
                overview = overview._replace(verdict="failed", reason=failure)
            link = f"{result['stem']}.html"
            write_whole(folder / link, render_page(overview))
            counts = result["calls"], result["events"]
            entries.append(IndexEntry(test, overview.verdict, overview.reason, link, *counts))
        elif test in failed_in:
            entries.append(IndexEntry(test, "failed", failure))
        else:
            entries.append(IndexEntry(test, "inconclusive", "Its report is not in this folder."))
    # An earlier run's index would pass for this one's.
    if entries or (folder / "index.html").exists():
        write_whole(folder / "index.html", render_index(entries))


def _saved(folder: Path, stem: str) -> Overview | None:
    report, verdicts = folder / f"{stem}.chaos.json", folder / f"{stem}.contracts.json"
    if not report.exists():  # A remote xdist worker keeps it.
        return None
    contracts = read_json(verdicts, "contracts file")["results"] if verdicts.exists() else []
    document = read_json(report, "report") | {"contracts": contracts, "is_test": True}
    return overview_of(document, f"The report {report}")
