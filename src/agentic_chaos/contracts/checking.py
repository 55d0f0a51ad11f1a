"""Checking several contracts on one report."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from agentic_chaos.contracts.base import Contract
from agentic_chaos.contracts.loading import ReportSource, load_baseline, load_report
from agentic_chaos.contracts.registry import parse_contract
from agentic_chaos.contracts.results import ContractReport

Contracts: TypeAlias = Contract | str | Iterable[Contract | str]


def resolve_contracts(contracts: Contracts) -> list[Contract]:
    """Instances, from one or several instances and spec strings."""
    if isinstance(contracts, str) or not isinstance(contracts, Iterable):
        contracts = [contracts]
    resolved = [parse_contract(item) if isinstance(item, str) else item for item in contracts]
    for item in resolved:
        if not isinstance(item, Contract):
            raise TypeError(f"contracts must be Contract instances or spec strings, not {item!r}")
    return resolved


def check_contracts(
    report: ReportSource, contracts: Contracts, *, baseline: ReportSource | None = None
) -> ContractReport:
    checked = load_report(report)
    reference = load_baseline(baseline)
    return ContractReport(
        report_id=checked.id,
        report_name=checked.name,
        baseline_report_id=None if reference is None else reference.id,
        results=[each.check(checked, baseline=reference) for each in resolve_contracts(contracts)],
    )


def assert_contracts(
    report: ReportSource, contracts: Contracts, *, baseline: ReportSource | None = None
) -> ContractReport:
    """As `check_contracts`, but raises `ContractViolationError` unless every contract passes."""
    __tracebackhide__ = True
    verdicts = check_contracts(report, contracts, baseline=baseline)
    verdicts.raise_for_failures()
    return verdicts
