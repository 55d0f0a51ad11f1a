"""The pytest plugin. Every pytest run loads this module, so the rest loads only under --chaos."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from agentic_chaos.pytest_plugin.fixture import Chaos

_MARKER = (
    "chaos(faults=None, *, profile=None, profile_file='chaos.toml', at=None, intercept=None, "
    "contracts=(), must_recover=False, baseline=False, breaker=None, dry_run=False, "
    "read_only=(), write=(), idempotency_key=(), allow_writes=()): "
    "under --chaos, run the test with these faults and judge it by these contracts"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("agentic-chaos")
    for name, purpose in {
        "chaos": "Inject faults into the tests marked chaos.",
        "chaos-intercept": "As --chaos, and inject into those tests' HTTP calls too.",
    }.items():
        group.addoption(f"--{name}", action="store_true", help=purpose)
        parser.addini(name.replace("-", "_"), purpose, type="bool", default=False)
    purpose = "Save each chaos test's reports in this folder."
    group.addoption("--chaos-report-dir", metavar="DIR", help=purpose)
    parser.addini("chaos_report_dir", purpose)
    group.addoption(
        "--chaos-contract",
        action="append",
        default=[],
        metavar="SPEC",
        help="Add a contract, such as max_retries:3, to every chaos test. Repeatable.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)
    if any(config.getoption(name) or config.getini(name) for name in ("chaos", "chaos_intercept")):
        from agentic_chaos.pytest_plugin.hooks import enable

        enable(config)


@pytest.fixture
def chaos(request: pytest.FixtureRequest) -> Chaos:
    """The test's chaos session and results. With chaos off, its methods do nothing."""
    from agentic_chaos.pytest_plugin.fixture import CHAOS, Chaos

    of_this_test: Chaos = request.node.stash.setdefault(CHAOS, Chaos())
    return of_this_test
