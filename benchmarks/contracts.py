"""Contracts and the pytest plugin at their usual size and ten times it: growth should be linear."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from timeit import repeat

from agentic_chaos import ToolCallFailureFault, TopologyTracker, chaos_session, wrap_tool
from agentic_chaos.agents import ToolCallFailureError
from agentic_chaos.contracts import CONTRACT_REGISTRY, parse_contract
from agentic_chaos.contracts.wire import WIRE_CONTRACTS
from agentic_chaos.export import to_aios_run
from agentic_chaos.models import ChaosReport
from benchmarks.harness import show

HEADER = ("What", "1x", "10x", "Time ratio", "Peak memory, 1x", "10x", "Target")
LINEAR = "about 10 or less"
ARGUMENTS = {
    "completes_within": "60",
    "max_retries": "3",
    "no_retry_storm": "5",
    "max_cost_impact": "2,metric=calls",
    "recovered_after_failure": "require_step_success=true",
}
SUITE = """
import pytest
from agentic_chaos import chaos_call

@pytest.mark.parametrize("number", range({tests}))
@pytest.mark.chaos("silent_degradation", contracts=["max_retries:3", "no_unhandled_error"])
def test_agent(number):
    assert chaos_call(str, "sunny", step_name="llm")
"""


def instrumented_report(records: int) -> ChaosReport:
    """Half the calls fail, over a number of steps that grows with the report."""
    tracker = TopologyTracker(auto_activate=False)
    with chaos_session([ToolCallFailureFault(probability=0.5, seed=0)]) as session:
        for number in range(records):
            try:
                wrap_tool(str, tool_name=f"tool {number // 10}", tracker=tracker, caller_node="a")()
            except ToolCallFailureError:
                continue
    return session.to_report("instrumented", agent_topology=tracker.topology)


def intercepted_report(records: int) -> ChaosReport:
    """Real records of intercepted calls, repeated to the wanted length."""
    import httpx

    from agentic_chaos import mock

    body = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
    schedule = "0:rate_limit,3:auth_error"
    with mock.serve() as server, chaos_session(at=schedule, intercept=True) as session:
        for path in ("/v1/chat/completions",) * 2 + ("/pay", "/v1/chat/completions"):
            httpx.post(server.url + path, json=body)
    report = session.to_report("intercepted")
    calls = report.calls
    report.calls = [calls[n % len(calls)] | {"index": n} for n in range(records)]
    return report


def measure(work: Callable[[], object]) -> tuple[float, int]:
    seconds = min(repeat(work, number=1, repeat=3, timer=time.process_time))
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def run_pytest(tests: int, *options: str) -> tuple[float, int]:
    """CPU seconds and peak resident bytes of one whole pytest process."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_suite.py").write_text(SUITE.format(tests=tests))
        Path(folder, "pytest.ini").write_text("[pytest]\nmarkers = chaos")
        process = subprocess.Popen(
            [sys.executable, "-m", "pytest", "-q", *options],
            cwd=folder,
            env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"pytest {' '.join(options)} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def row(what: str, small: tuple[float, int], large: tuple[float, int], target: str) -> list[str]:
    times = [f"{seconds * 1000:,.2f} ms" for seconds, _ in (small, large)]
    peaks = [f"{peak / 1e6:,.2f} MB" for _, peak in (small, large)]
    return [what, *times, f"{large[0] / small[0]:.2f}", *peaks, target]


def contract_rows(records: int) -> Iterator[list[str]]:
    sizes = (records // 10, records)
    instrumented = [instrumented_report(size) for size in sizes]
    intercepted = [intercepted_report(size) for size in sizes]
    for name, kind in CONTRACT_REGISTRY.items():
        contract = parse_contract(f"{name}:{ARGUMENTS.get(name, '')}")
        reports = intercepted if kind in WIRE_CONTRACTS else instrumented
        figures = [measure(partial(contract.check, each, baseline=each)) for each in reports]
        yield row(name, *figures, LINEAR)
    yield row("to_aios_run", *[measure(partial(to_aios_run, r)) for r in instrumented], LINEAR)


def main() -> None:
    records, tests = (2_000, 500) if "--quick" in sys.argv else (10_000, 5_000)
    # First, because a child's peak memory starts from its parent's size.
    plugin = ("-p", "agentic_chaos.pytest_plugin")
    on = [run_pytest(size, *plugin, "--chaos") for size in (tests // 10, tests)]
    show(f"{tests // 10:,} and {tests:,} marked tests", HEADER, [row("--chaos", *on, LINEAR)])
    absent, off = (min(run_pytest(tests // 10, *o) for _ in range(3)) for o in ((), plugin))
    show(
        f"The plugin's cost without --chaos, {tests // 10:,} tests",
        ("What", "No plugin", "Plugin", "Time ratio", "Peak memory, no plugin", "Plugin", "Target"),
        [row("pytest", absent, off, "1.0")],
    )
    show(f"Reports of {records // 10:,} and {records:,} calls", HEADER, contract_rows(records))


if __name__ == "__main__":
    main()
