"""Every chaos test's result in one place, also under xdist, and the terminal summary of them."""

from pathlib import Path

import pytest

from agentic_chaos.pytest_plugin.outcome import Outcome, outcome_after
from agentic_chaos.pytest_plugin.result import CARRIER, IS_CHAOS, NO_CALL, ChaosResult
from agentic_chaos.support.text import printable


class Summary:
    def __init__(self, report_dir: Path | None) -> None:
        self.report_dir = report_dir
        self.results: dict[str, ChaosResult] = {}  # by node id
        self.outcomes: dict[str, Outcome] = {}  # by node id

    def pytest_report_header(self) -> str:
        return "agentic-chaos: chaos markers enabled"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if result := getattr(report, CARRIER, None):
            self.results[report.nodeid] = result
        if getattr(report, IS_CHAOS, False):
            # Another setup is a rerun, whose outcome is the one that counts.
            earlier = None if report.when == "setup" else self.outcomes.get(report.nodeid)
            self.outcomes[report.nodeid] = outcome_after(report, earlier)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.report_dir and not session.config.option.collectonly:
            from agentic_chaos.pytest_plugin.pages import write_pages

            write_pages(self.report_dir, self.results, self.outcomes)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section("agentic-chaos")
        for line in self._lines():
            terminalreporter.write_line(printable(line))

    def _lines(self) -> list[str]:
        results = sorted(self.results.items())
        events = sum(result["events"] for _, result in results)
        judged = [result for _, result in results if result["contracts"]]
        passed = sum(not result["failures"] for result in judged)
        lines = [
            f"{len(results)} chaos test(s), {events} fault event(s), "
            f"{passed}/{len(judged)} passed their contracts"
        ]
        lines += [f"{test}: {line}" for test, result in results for line in result["failures"]]
        lines += [
            f"{test}: no fault fired ({_why_no_fault(result)})"
            for test, result in results
            if not result["events"]
        ]
        if self.report_dir and results:
            lines.append(f"reports: {self.report_dir}")
        return lines


def _why_no_fault(result: ChaosResult) -> str:
    if not result["calls"]:
        return NO_CALL
    if result["planned_events"] is not None:
        return f"dry run, {result['planned_events']} planned"
    return f"none of {result['calls']} call(s) was hit"
