"""A report in the shape of each version, which every later version must open. Never edit them."""

from pathlib import Path

import pytest

from agentic_chaos import check_contracts
from agentic_chaos.export import to_aios_run
from agentic_chaos.models import ChaosReport

CONTRACTS = [
    "completes_within:60",
    "full_topology_traversal:expected_nodes=Planner|forecast",
    "recovered_after_failure:require_step_success=true",
    "no_retry_storm:2",
]


@pytest.mark.parametrize(
    ("version", "statuses"),
    [
        ("0.5", ["passed", "passed", "inconclusive", "inconclusive"]),
        ("0.6", ["passed", "passed", "passed", "failed"]),
        ("0.7", ["passed", "passed", "passed", "failed"]),
    ],
)
def test_a_stored_report_is_judged_and_exported(version, statuses):
    path = Path(__file__).with_name(f"report-{version}.json")
    assert [result.status for result in check_contracts(path, CONTRACTS).results] == statuses
    assert len(to_aios_run(ChaosReport.load(path))["evidence"]) == 3
