"""Contracts that compare the run with a baseline, in which nothing was injected."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from agentic_chaos.contracts.base import EvidenceContract, Inconclusive
from agentic_chaos.contracts.evidence import BASELINE, Record, require, whole_log
from agentic_chaos.contracts.results import ContractResult
from agentic_chaos.support import checks
from agentic_chaos.support.errors import UsageError

if TYPE_CHECKING:
    from agentic_chaos.models.report import ChaosReport


class MaxCostImpact(EvidenceContract):
    """Cost, or the number of calls, stays within a factor of the baseline's."""

    name = "max_cost_impact"

    def __init__(
        self, factor: float, *, metric: str = "cost_usd", baseline_value: float | None = None
    ) -> None:
        self.factor = float(checks.amount("factor", factor, positive=True))
        self.metric = checks.choice("metric", metric, "cost_usd", "calls")
        if baseline_value is not None:
            checks.amount("baseline_value", baseline_value)
        self.baseline_value = baseline_value

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        chaos = self._measure(report)
        reference = self.baseline_value
        if reference is None and baseline is not None:
            reference = self._measure(baseline, BASELINE)
        ratio = chaos / reference if reference else None
        seen = {"metric": self.metric, "baseline": reference, "chaos": chaos, "ratio": ratio}
        if reference is None:
            raise Inconclusive("there is no baseline report and no baseline_value", **seen)
        if not reference and not chaos:
            raise Inconclusive(f"neither run recorded any {self.metric}", **seen)
        if ratio is None:
            message = f"{self.metric} was {chaos:g}, against a baseline of zero"
            return self.result("failed", message, **seen)
        # Costs are sums of floats: three times the calls must not come out above 3x.
        within = ratio <= self.factor or math.isclose(ratio, self.factor)
        side = "within" if within else "over"
        message = f"{self.metric} was {ratio:.2f}x baseline, {side} {self.factor:g}x"
        return self.result("passed" if within else "failed", message, **seen)

    def _measure(self, report: ChaosReport, whose: str = "") -> float:
        if self.metric == "cost_usd":
            return report.cost_usd
        require(report, "calls", whose)
        return len(report.calls) + report.calls_dropped


class FullTopologyTraversal(EvidenceContract):
    """Every node that the baseline visited, or that is listed, is visited under chaos."""

    name = "full_topology_traversal"

    def __init__(
        self, *, expected_nodes: Iterable[str] | None = None, ignore: Iterable[str] = ()
    ) -> None:
        self.expected_nodes = (
            None if expected_nodes is None else _names("expected_nodes", expected_nodes)
        )
        self.ignore = _names("ignore", ignore)

    def parameters(self) -> dict[str, Any]:
        values = super().parameters()
        if not self.ignore:
            values.pop("ignore", None)
        return values

    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        expected = self._expected(baseline).difference(self.ignore)
        if not expected:
            raise Inconclusive("no node is expected: none is listed or visited by a baseline")
        visited = _visited(report)
        missing = sorted(expected - visited)
        seen = {"expected": sorted(expected), "visited": sorted(visited), "missing": missing}
        if not missing:
            return self.result("passed", f"all {len(expected)} expected node(s) visited", **seen)
        whole_log(report, **seen)
        message = f"expected nodes never visited under chaos: {', '.join(missing)}"
        return self.result("failed", message, **seen)

    def _expected(self, baseline: ChaosReport | None) -> set[str]:
        if self.expected_nodes is not None or baseline is None:
            return set(self.expected_nodes or ())
        whole_log(baseline, BASELINE)
        return _visited(baseline)


def _names(parameter: str, given: Iterable[str]) -> list[str]:
    """Sorted and distinct. A lone string is one name, not its letters."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise UsageError(f"{parameter} must be node names, not {given!r}.")
    return sorted(set(names))


def _visited(report: ChaosReport) -> set[str]:
    """The ends of edges and the names of steps. A node that was only registered is not visited."""
    topology = report.agent_topology or {}
    ends = {
        str(edge[end])
        for edge in _records(topology.get("edges"))
        for end in ("source_id", "target_id")
        if edge.get(end) is not None
    }
    nodes = _records(topology.get("nodes"))
    names = [node.get("name") for node in nodes if str(node.get("id")) in ends]
    names += [call.get("step_name") for call in report.calls]
    return {name for name in names if name and isinstance(name, str)}


def _records(entries: object) -> list[Record]:
    return [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []
