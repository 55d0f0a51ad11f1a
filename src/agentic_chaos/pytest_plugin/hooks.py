"""The hooks that are registered only when chaos is on."""

from collections.abc import Generator
from inspect import iscoroutinefunction
from pathlib import Path
from unittest import TestCase

import pytest

from agentic_chaos.contracts import ContractViolationError
from agentic_chaos.pytest_plugin.fixture import CHAOS, Chaos
from agentic_chaos.pytest_plugin.marker import Experiment, read_marker
from agentic_chaos.pytest_plugin.report_files import save_reports, stem_of
from agentic_chaos.pytest_plugin.result import CARRIER, IS_CHAOS, ChaosResult
from agentic_chaos.pytest_plugin.runs import Runs
from agentic_chaos.pytest_plugin.summary import Summary
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import check_writable
from agentic_chaos.support.text import printable


def enable(config: pytest.Config) -> None:
    report_dir = None
    if given := config.getoption("chaos_report_dir") or config.getini("chaos_report_dir"):
        # Fixed now, because a test may change the working directory.
        report_dir = config.invocation_params.dir / given
        try:
            check_writable(report_dir / "reports")
        except UsageError as error:
            raise pytest.UsageError(f"--chaos-report-dir: {error}") from error
    config.pluginmanager.register(MarkedTests(config, report_dir), "agentic_chaos_tests")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Summary(report_dir), "agentic_chaos_summary")


class MarkedTests:
    def __init__(self, config: pytest.Config, report_dir: Path | None) -> None:
        self._report_dir = report_dir
        self._contracts: list[str] = config.getoption("chaos_contract")
        self._intercept = config.getoption("chaos_intercept") or config.getini("chaos_intercept")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if item.get_closest_marker("chaos"):
            item.stash[CHAOS] = Chaos(enabled=True)

    # Innermost, so that other plugins have seen the test's own function first.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        mark = item.get_closest_marker("chaos")
        if mark is None:
            return (yield)
        chaos = item.stash.setdefault(CHAOS, Chaos())
        chaos.enabled = True  # A fixture may have added the marker.
        try:
            runs = Runs(item.nodeid, self._experiment(mark), chaos)
            with pytest.MonkeyPatch.context() as patch:
                _substitute(item, runs, patch)
                return (yield)
        finally:
            if self._report_dir:
                save_reports(self._report_dir, item.nodeid, chaos)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        chaos = item.stash.get(CHAOS, None)
        if item.get_closest_marker("chaos"):
            setattr(report, IS_CHAOS, True)
        if chaos is not None and call.when == "call":
            _annotate(report, call, chaos)
        elif chaos is not None and call.when == "teardown":
            del item.stash[CHAOS]  # Items live until pytest ends; their reports need not.
        return report

    def _experiment(self, mark: pytest.Mark) -> Experiment:
        try:
            return read_marker(mark, self._contracts, self._intercept)
        except (ValueError, TypeError, OSError) as error:
            cause = printable(" ".join(str(error).split()))
        pytest.fail(f"invalid @pytest.mark.chaos: {cause}", pytrace=False)


def _substitute(item: pytest.Item, runs: Runs, patch: pytest.MonkeyPatch) -> None:
    if not isinstance(item, pytest.Function):
        patch.setattr(item, "runtest", runs.around(item.runtest))
        return
    patch.setattr(item, "obj", runs.around(item.obj))
    # pytest hands `obj` to unittest only for plain methods; a coroutine is looked up by name.
    if isinstance(item.instance, TestCase) and iscoroutinefunction(item.obj):
        patch.setattr(item.instance, item.name, item.obj)


def _annotate(report: pytest.TestReport, call: pytest.CallInfo[None], chaos: Chaos) -> None:
    run, verdicts = chaos.report, chaos.contract_report
    if run is None:
        return
    result = ChaosResult(
        stem=stem_of(report.nodeid),
        calls=len(run.calls) + run.calls_dropped,
        events=len(run.chaos_events),
        planned_events=len(run.planned_events) if run.dry_run else None,
        contracts=len(verdicts.results) if verdicts else 0,
        failures=[printable(str(failure)) for failure in verdicts.failures] if verdicts else [],
    )
    setattr(report, CARRIER, result)
    if verdicts is None or call.excinfo is None:
        return
    error = call.excinfo.value
    if isinstance(error, ContractViolationError) and error.contract_report is verdicts:
        # The test's own code has returned, so a traceback would show only the runner's.
        report.longrepr = f"ContractViolationError: {error}"
    else:
        report.sections.append(("chaos contracts", printable(verdicts.summary())))
