"""Running one marked test: dry first if it wants a baseline, then under chaos, then its verdict."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import datetime, timezone
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any
from unittest import SkipTest

import pytest

from agentic_chaos.agents.reported_tracker import collect_tracker
from agentic_chaos.agents.topology import TopologyTracker
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.session import chaos_session
from agentic_chaos.contracts import ContractReport, check_contracts
from agentic_chaos.models import AgentTopology, ChaosReport
from agentic_chaos.pytest_plugin.fixture import Chaos
from agentic_chaos.pytest_plugin.judging import objection_to
from agentic_chaos.pytest_plugin.marker import Experiment
from agentic_chaos.pytest_plugin.result import NO_CALL
from agentic_chaos.support.text import printable

__tracebackhide__ = True

_NO_RESULT = (
    pytest.skip.Exception,
    pytest.xfail.Exception,
    pytest.exit.Exception,
    SkipTest,
    KeyboardInterrupt,
)


class _Ending:
    """How one run of the test ended. Filled in when its block is left."""

    report: ChaosReport
    error: BaseException | None = None


class Runs:
    """Results go to `chaos`, where the test's fixtures can read them."""

    def __init__(self, name: str, experiment: Experiment, chaos: Chaos) -> None:
        self._name = name
        self._experiment = experiment
        self._chaos = chaos
        self._reported_edges: set[str] = set()

    def around(self, test: Callable[..., Any]) -> Callable[..., Any]:
        """The session opens inside the call, so it is in the context that any runner gives it."""

        @wraps(test)
        def call(*args: Any, **kwargs: Any) -> Any:
            for run in self._runs():
                with run:
                    returned = test(*args, **kwargs)
            return returned

        @wraps(test)
        async def call_async(*args: Any, **kwargs: Any) -> Any:
            for run in self._runs():
                with run:
                    returned = await test(*args, **kwargs)
            return returned

        return call_async if iscoroutinefunction(test) else call

    def _runs(self) -> Iterator[AbstractContextManager[None]]:
        if self._experiment.baseline:
            yield self._baseline()
        yield self._under_chaos()
        if self._chaos.contract_report is not None:
            self._chaos.contract_report.raise_for_failures()
        if self._chaos.report and (objection := objection_to(self._chaos.report, self._experiment)):
            pytest.fail(printable(objection), pytrace=False)

    @contextmanager
    def _baseline(self) -> Iterator[None]:
        twins = [fault.twin() for fault in self._experiment.faults]
        with self._session(twins, dry_run=True) as ending:
            yield
        self._chaos.baseline_report = ending.report
        if ending.error is not None and (escaped := ending.report.unhandled_error):
            cause = printable(f"{escaped['type']}: {escaped['message']}")
            message = f"chaos baseline run (no faults injected) failed: {cause}"
            failure = pytest.fail.Exception(message)
            raise failure.with_traceback(ending.error.__traceback__) from None

    @contextmanager
    def _under_chaos(self) -> Iterator[None]:
        with self._session(self._experiment.faults, self._experiment.dry_run) as ending:
            yield
        self._chaos.report = ending.report
        if self._experiment.contracts:
            self._chaos.contract_report = self._judge(ending.report)
        if ending.error is not None:
            raise ending.error

    @contextmanager
    def _session(self, faults: list[BaseFault], dry_run: bool) -> Iterator[_Ending]:
        experiment = self._experiment
        ending = _Ending()
        with chaos_session(
            faults,
            at=experiment.at,
            intercept=experiment.intercept,
            breaker=experiment.breaker,
            dry_run=dry_run,
            process_wide=True,
            **experiment.traffic,
        ) as session:
            self._chaos.session = session
            try:
                yield ending
            except _NO_RESULT:
                self._chaos.baseline_report = None
                raise
            except BaseException as error:
                ending.error = error
            finally:
                ended = datetime.now(timezone.utc)
                self._chaos.session = None
                activated = collect_tracker(session)
        topology = self._topology(self._chaos.tracker or activated)
        ending.report = session.to_report(
            self._name, end_time=ended, error=ending.error, agent_topology=topology
        )

    def _topology(self, tracker: TopologyTracker | None) -> AgentTopology | None:
        """A fixture's tracker serves both runs: the baseline's edges are no visits under chaos."""
        if tracker is None:
            return None
        edges = [edge for edge in tracker.topology.edges if edge.id not in self._reported_edges]
        self._reported_edges.update(edge.id for edge in edges)
        return AgentTopology(nodes=tracker.topology.nodes, edges=edges)

    def _judge(self, report: ChaosReport) -> ContractReport:
        baseline = self._chaos.baseline_report
        verdicts = check_contracts(report, self._experiment.contracts, baseline=baseline)
        if report.calls:
            return verdicts
        results = [
            replace(result, status="inconclusive", message=NO_CALL) if result.passed else result
            for result in verdicts.results
        ]
        return replace(verdicts, results=results)
