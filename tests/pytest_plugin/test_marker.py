"""What the marker does to a test."""

from importlib.util import find_spec

import pytest

AGENT = """
import pytest
from agentic_chaos import AuthErrorFault, ChaosAbortedError, CircuitBreaker, RateLimitStormFault
from agentic_chaos import TopologyTracker, chaos_call, wrap_tool
from agentic_chaos.contracts import *
from agentic_chaos.chaos.faults import ChaosFaultError

def my_agent(question="", attempts=5):
    for _ in range(attempts - 1):
        try:
            return chaos_call(lambda: "sunny", step_name="llm")
        except ChaosFaultError:
            pass
    return chaos_call(lambda: "sunny", step_name="llm")
"""

QUICK_START = f"""{AGENT}
@pytest.mark.chaos(faults=["rate_limit_storm"], must_recover=True)
def test_agent_handles_rate_limits():
    assert my_agent("What's the weather?") is not None

@pytest.mark.chaos("rate_limit_storm", contracts=[MaxRetries(3), NoRetryStorm(5)])
def test_retry_budget_is_bounded():
    assert my_agent("What's the weather?")
"""


def test_the_quick_start(run):
    result = run(QUICK_START, "--chaos", "--chaos-contract", "no_retry_storm:10")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(
        [
            "agentic-chaos: chaos markers enabled",
            "*= agentic-chaos =*",
            "2 chaos test(s), 6 fault event(s), 2/2 passed their contracts",
        ]
    )


def test_outcomes(run):
    suite = f"""{AGENT}
import unittest

@pytest.mark.chaos("rate_limit_storm", contracts=["no_unhandled_error", MaxRetries(1)])
def test_violation(): my_agent()

@pytest.mark.chaos("silent_degradation", must_recover=True)
def test_inconclusive(): my_agent()

@pytest.mark.chaos("auth_error", contracts=NoUnhandledError())
def test_own_error(): my_agent()

@pytest.mark.chaos("rate_limit_storm", contracts="max_retries:3")
def test_own_fail():
    my_agent()
    pytest.fail("wrong answer")

@pytest.mark.chaos("auth_error", contracts=["max_retries:3", "no_unhandled_error"])
def test_no_call(): pass

@pytest.mark.chaos("auth_error")
def test_no_call_or_contract(): pass

@pytest.mark.chaos(AuthErrorFault(probability=0))
def test_never_hit(): my_agent()

@pytest.mark.chaos("auth_error", dry_run=True)
def test_dry(chaos):
    my_agent(attempts=1)
    assert len(chaos.session.planned_events) == 1

@pytest.mark.chaos("auth_error", breaker=CircuitBreaker(max_injections=1), must_recover=True)
def test_aborted():
    with pytest.raises(ChaosAbortedError):
        my_agent()

@pytest.mark.xfail(raises=ContractViolationError, strict=True)
@pytest.mark.chaos("rate_limit_storm", contracts="max_retries:2")
def test_known_violation(): my_agent()

@pytest.mark.parametrize("leave", [pytest.skip, pytest.xfail, unittest.TestCase().skipTest])
@pytest.mark.chaos("auth_error", must_recover=True)
def test_left(leave): leave("not today")

def test_unmarked(chaos):
    assert not chaos.enabled and my_agent(attempts=1)
"""
    result = run(suite, "--chaos")
    result.assert_outcomes(failed=6, passed=4, skipped=2, xfailed=2)
    assert result.failed["test_violation"].splitlines() == [
        "ContractViolationError: 1/2 chaos contracts passed for 'test_suite.py::test_violation'",
        "  [passed] no_unhandled_error: no exception escaped",
        "  [failed] max_retries: step 'llm' was retried 3 times in a row (limit 1)",
    ]
    assert "[inconclusive] recovered_after_failure" in result.failed["test_inconclusive"]
    assert "AuthError" in result.failed["test_own_error"]
    assert "Violation" not in result.failed["test_own_error"]
    assert "pytest_plugin" not in result.failed["test_own_error"]
    assert "wrong answer" in result.failed["test_own_fail"]
    assert result.failed["test_no_call"].count("no call was seen") == 2
    assert "aborted" in result.failed["test_aborted"]
    result.stdout.fnmatch_lines(
        [
            "*- chaos contracts -*",
            "0/1 chaos contracts passed for 'test_suite.py::test_own_error'",
            "10 chaos test(s), 16 fault event(s), 1/7 passed their contracts",
            "test_suite.py::test_violation: ?failed? max_retries: step 'llm' was retried 3 *",
            "test_suite.py::test_dry: no fault fired (dry run, 1 planned)",
            "test_suite.py::test_never_hit: no fault fired (none of 1 call(s) was hit)",
            "test_suite.py::test_no_call: no fault fired (no call was seen*",
            "test_suite.py::test_no_call_or_contract: no fault fired (no call was seen*",
        ]
    )


def test_exit_passes_through(run):
    suite = f"""{AGENT}
@pytest.mark.chaos("auth_error", must_recover=True, baseline=True)
def test_exit(): pytest.exit("enough", returncode=7)
"""
    assert run(suite, "--chaos").ret == 7


def test_where_faults_and_contracts_come_from(run, pytester):
    profile = "[profiles.p]\nfaults = ['rate_limit_storm']\n"
    burst = "[profiles.p.parameters.rate_limit_storm]\nburst_count = 1"
    pytester.makefile(".toml", chaos=profile, other=profile + burst)
    suite = f"""{AGENT}
def case(events, *args, **kwargs):
    return pytest.param(events, marks=pytest.mark.chaos(*args, **kwargs))

storm = RateLimitStormFault(burst_count=2)

@pytest.mark.parametrize("events", [
    case(3, profile="p"),
    case(1, profile="p", profile_file="other.toml"),
    case(2, storm), case(2, [storm]), case(2, faults=storm),
    case(3, "Rate-Limit-Storm"),
    case(1, at="0:auth_error"),
])
def test_faults(chaos, events):
    my_agent()
    assert len(chaos.session.events) == events

@pytest.mark.chaos("auth_error, stream_cut")
def test_commas(chaos):
    chaos_call(str, faults=[])
    assert [fault.name for fault in chaos.session.faults] == ["auth_error", "stream_cut"]

@pytest.fixture
def order(chaos):
    expected = []
    yield expected
    assert [result.contract for result in chaos.contract_report.results] == expected

@pytest.mark.chaos("rate_limit_storm", contracts=["max_retries:3"], must_recover=True)
class TestOrder:
    def test_prepended(self, order):
        my_agent()
        order += ["recovered_after_failure", "max_retries", "no_unhandled_error"]

    @pytest.mark.chaos(storm, contracts=["max_retries:3", RecoveredAfterFailure()], must_recover=1)
    def test_already_listed(self, order):
        my_agent()
        order += ["max_retries", "recovered_after_failure", "no_unhandled_error"]
"""
    run(suite, "--chaos", "--chaos-contract", "no_unhandled_error").assert_outcomes(passed=10)


INVALID = [
    ("'a', 'b', bogus=1", "only positional"),
    ("'a', faults='a', must_recovr=1", "unknown argument 'must_recovr'. Did you mean"),
    ("'a', faults='a', contracts=['x']", "both positionally"),
    ("contracts=['x', 7]", "Unknown contract 'x'"),
    ("contracts=[7]", "Contract instances"),
    ("baseline=True, dry_run=True", "give exactly one of faults"),
    ("'auth_error', profile='p'", "give exactly one of faults"),
    ("[7], baseline=True, dry_run=True", "drop dry_run"),
    ("['x', 7]", "chaos: faults entries must be"),
    ("'x'", "Unknown fault 'x'"),
    ("profile='p', profile_file='gone.toml'", "gone.toml"),
    ("[]", "at least one fault"),
    ("at='first:rate_limit'", "first"),
    ("'auth_error', breaker=3", "CircuitBreaker"),
]


def test_an_invalid_marker_fails_its_test_before_it_runs(run):
    tests = [
        f"@pytest.mark.chaos({arguments})\ndef test_{number}(): pytest.exit('it ran')"
        for number, (arguments, _) in enumerate(INVALID)
    ]
    result = run("\n".join(["import pytest", *tests]), "--chaos")
    result.assert_outcomes(failed=len(INVALID))
    for number, (_, cause) in enumerate(INVALID):
        (line,) = result.failed[f"test_{number}"].splitlines()
        assert line.startswith("invalid @pytest.mark.chaos: ")
        assert cause in line


def test_baselines_and_the_fixture(run):
    suite = f"""{AGENT}
from agentic_chaos.agents import get_active_tracker

def run_graph(tracker, skip_reviewer=False):
    try:
        wrap_tool(str, tool_name="search", tracker=tracker, caller_node="Planner")()
    except ChaosFaultError:
        if skip_reviewer:
            return
    tracker.record_edge("Planner", "Reviewer")

traversal = pytest.mark.chaos("tool_failure", baseline=True, contracts=[FullTopologyTraversal()])

@pytest.fixture
def sessions(chaos):
    assert chaos.enabled and not chaos.active
    seen = []
    yield seen
    assert [session.dry_run for session in seen] == [True, False]
    assert chaos.session is None and get_active_tracker() is None
    assert (chaos.baseline_report.chaos_events, len(chaos.report.chaos_events)) == ([], 1)
    assert chaos.report.cost_usd == pytest.approx(0.005)
    assert chaos.contract_report.baseline_report_id == chaos.baseline_report.id

@traversal
def test_every_node_runs(chaos, sessions):
    run_graph(chaos.attach_topology(TopologyTracker(auto_activate=False)))
    chaos.record_cost(0.002)
    chaos.record_usage(
        input_tokens=1000, output_tokens=1000, input_usd_per_million=1, output_usd_per_million=2
    )
    assert chaos.active
    sessions.append(chaos.session)

@traversal
def test_activated():
    run_graph(TopologyTracker(), skip_reviewer=True)

@traversal
def test_with_block():
    assert get_active_tracker() is None
    with TopologyTracker() as tracker:
        run_graph(tracker, skip_reviewer=True)

@pytest.fixture
def shared(chaos):
    return chaos.attach_topology(TopologyTracker(auto_activate=False))

@traversal
def test_one_tracker_for_both_runs(shared):
    run_graph(shared, skip_reviewer=True)

@pytest.mark.chaos("rate_limit_storm", baseline=True, contracts=["max_cost_impact:2,metric=calls"])
def test_costly(): my_agent()

@pytest.mark.chaos("auth_error", baseline=True)
def test_broken_anyway(): raise KeyError("k")

@pytest.mark.chaos(AuthErrorFault(probability=0.5), baseline=True)
def test_the_same_selection(chaos):
    for number in range(40):
        try:
            chaos_call(str, step_name=str(number))
        except ChaosFaultError:
            pass
    if not chaos.session.dry_run:
        planned = [event["step_name"] for event in chaos.baseline_report.planned_events]
        assert planned == [event.step_name for event in chaos.session.events]
"""
    result = run(suite, "--chaos")
    result.assert_outcomes(passed=2, failed=5)
    for test in ("test_activated", "test_with_block", "test_one_tracker_for_both_runs"):
        assert result.failed[test].endswith("never visited under chaos: Reviewer")
    assert "calls was 4.00x baseline, over 2x" in result.failed["test_costly"]
    message = "chaos baseline run (no faults injected) failed: KeyError: 'k'"
    assert message in result.failed["test_broken_anyway"]


def test_every_kind_of_test_is_reached(run):
    suite = f"""{AGENT}
import asyncio, unittest
from concurrent.futures import ThreadPoolExecutor
from agentic_chaos.agents import get_active_tracker
from agentic_chaos.chaos import get_active_session

pytestmark = pytest.mark.chaos("rate_limit_storm", baseline=True, contracts=["max_retries:2"])
pool = ThreadPoolExecutor(1)
pool.submit(str).result()

async def work():
    assert get_active_tracker() is None
    TopologyTracker()
    await asyncio.sleep(0)
    my_agent()

@pytest.fixture
def anyio_backend(): return "asyncio"

@pytest.fixture
async def started_earlier(anyio_backend, chaos):
    yield
    assert get_active_session() is None and get_active_tracker() is None
    assert chaos.report.agent_topology is not None

def test_older_thread(): pool.submit(my_agent).result()

@pytest.mark.asyncio(loop_scope="module")
async def test_asyncio(): await work()

@pytest.mark.anyio
async def test_anyio(started_earlier): await work()

class Plain(unittest.TestCase):
    def setUp(self): assert get_active_session() is None
    def test_unittest(self): my_agent()

    @unittest.skip("no")
    def test_skipped(self): pass

class Isolated(unittest.IsolatedAsyncioTestCase):
    async def test_isolated(self): await work()
    def test_isolated_sync(self): my_agent()
"""
    result = run(suite, "--chaos", "-W", "error")
    result.assert_outcomes(failed=6, skipped=1)
    assert all("retried 3 times in a row" in report for report in result.failed.values())
    result.stdout.fnmatch_lines(["6 chaos test(s), 18 fault event(s), 0/6 passed their contracts"])


@pytest.mark.skipif(not find_spec("openai"), reason="needs the providers extra")
def test_a_test_with_no_wrappers_is_intercepted(run):
    suite = """
import openai, pytest
from agentic_chaos import mock

@pytest.fixture(scope="module")
def ask():
    with mock.serve() as server, openai.OpenAI(base_url=server.url + "/v1", api_key="k") as client:
        messages = [{"role": "user", "content": "Hello"}]
        yield lambda: client.chat.completions.create(model="m", messages=messages)

@pytest.mark.chaos(
    at="0:server_error",
    contracts=["recovered_after_failure:require_step_success=1", "max_retries:1", "valid_history"],
)
def test_the_sdk_recovers(ask): ask()

@pytest.mark.chaos(at="0:server_error", intercept=True, contracts=["max_retries:0"])
def test_its_retry_counts(ask): ask()

@pytest.mark.chaos("auth_error", intercept=False)
def test_opted_out(ask): ask()

def test_unmarked(ask): ask()
"""
    result = run(suite, "--chaos-intercept")
    result.assert_outcomes(passed=3, failed=1)
    assert "step 'chat m' was retried 1 times" in result.failed["test_its_retry_counts"]
