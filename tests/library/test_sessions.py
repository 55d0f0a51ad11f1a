import asyncio
import contextvars
import importlib
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

import agentic_chaos as ac
from agentic_chaos import chaos_acall, chaos_call, chaos_session, chaos_stream
from agentic_chaos.agents import ToolCallFailureError
from agentic_chaos.chaos import ChaosFaultError, ChaosSession, get_active_session
from agentic_chaos.chaos.faults import BaseFault, RateLimitStormError, resolve_faults
from agentic_chaos.chaos.provider_faults import AuthError

# Module: names there, then those also at the top level, then those also in the parent package.
CALL_FAULTS = "TokenTimeoutFault RateLimitStormFault SilentDegradationFault FAULT_REGISTRY"
AGENT_FAULTS = "ToolCallFailureFault MemoryCorruptionFault HandoffCorruptionFault InfiniteLoopFault"
PUBLIC_PATHS = {
    "chaos.session": ("", "chaos_session", "chaos_session"),
    "chaos.inject": ("", "chaos_call chaos_acall", "chaos_call chaos_acall"),
    "chaos.context": ("", "", "ChaosSession get_active_session"),
    "chaos.calls": ("CallLog", "", ""),
    "chaos.faults": (
        "resolve_faults",
        CALL_FAULTS,
        CALL_FAULTS + " BaseFault FaultOutcome ChaosFaultError TokenTimeoutError "
        "RateLimitStormError garble_text mutate_text_attrs",
    ),
    "chaos.provider_faults": (
        "AuthError ContextLengthError",
        "AuthErrorFault ContextLengthFault",
        "",
    ),
    "chaos.streaming": (
        "StreamFault StreamHangError",
        "chaos_stream chaos_astream StreamCutFault StreamHangFault SlowTTFTFault SlowChunksFault",
        "",
    ),
    "chaos.profiles": ("", "load_profile", ""),
    "agents.faults": ("", AGENT_FAULTS, AGENT_FAULTS + " ToolCallFailureError InfiniteLoopError"),
    "agents": ("", "wrap_tool wrap_node", ""),
    "agents.topology": (
        "",
        "TopologyTracker",
        "TopologyTracker get_active_tracker reset_active_tracker",
    ),
    "models.chaos_event": ("", "", "ChaosEvent Outcome"),
    "models.report": ("", "", "ChaosReport"),
    "models.agent_topology": ("", "", "AgentNode AgentEdge AgentTopology"),
    "safety": ("", "CircuitBreaker ChaosAbortedError", ""),
    "contracts": ("", "MaxRetries check_contracts assert_contracts ContractViolationError", ""),
    "integrations.providers": ("ProviderPatch", "patch_openai patch_anthropic patch_google", ""),
}


@pytest.mark.parametrize("path", PUBLIC_PATHS)
def test_public_import_paths(path):
    own, top, parent = (names.split() for names in PUBLIC_PATHS[path])
    module = importlib.import_module(f"agentic_chaos.{path}")
    package = importlib.import_module(module.__name__.rpartition(".")[0])
    assert all(hasattr(module, name) for name in own)
    assert all(getattr(ac, name) is getattr(module, name) for name in top)
    assert all(getattr(package, name) is getattr(module, name) for name in parent)


def test_injecting_needs_only_the_standard_library():
    program = """
import sys
before = set(sys.modules)
import agentic_chaos as ac
with ac.chaos_session("silent_degradation") as session:
    assert ac.wrap_tool(str)("hello") != "hello"
assert session.calls.as_json()[0]["event_id"]
assert ac.safety.CircuitBreaker and not hasattr(ac, "nothing")
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
print(*loaded - sys.stdlib_module_names)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["agentic_chaos"], "")


def test_calls_pass_through_outside_a_session():
    assert get_active_session() is None
    assert chaos_call(int, "ff", base=16, step_name="x", faults=["anything"]) == 255
    assert asyncio.run(chaos_acall(asyncio.sleep, 0, result=1)) == 1


def test_faults_resolve_in_order():
    given = ac.AuthErrorFault()
    assert resolve_faults(["tool_failure", given])[1] is given
    names = [fault.name for fault in resolve_faults(" Token-Timeout, auth_error,")]
    assert names == ["token_timeout", "auth_error"]
    with pytest.raises(ValueError, match=r"Unknown fault 'auth_eror'.*'auth_error'"):
        resolve_faults("auth_eror")
    with pytest.raises(TypeError, match="faults entries must be"):
        resolve_faults([ac.AuthErrorFault])
    with pytest.raises(ValueError, match="needs faults"), chaos_session():
        pass


def test_sessions_do_not_nest():
    with chaos_session([]) as session:
        with pytest.raises(RuntimeError, match="Nested"), chaos_session([]):
            pass
        assert get_active_session() is session
    assert get_active_session() is None


def test_a_task_inherits_the_session_and_may_not_outlive_it():
    async def late(go):
        await go.wait()
        return chaos_call(int)

    async def main():
        go = asyncio.Event()
        with chaos_session("auth_error"):
            with pytest.raises(AuthError):
                await asyncio.create_task(chaos_acall(asyncio.sleep, 0))
            task = asyncio.create_task(late(go))
        go.set()
        with pytest.raises(RuntimeError, match="ended"):
            await task

    asyncio.run(main())


@pytest.mark.parametrize("process_wide", [False, True])
def test_threads_are_reached_only_when_asked(process_wide):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with chaos_session("auth_error", process_wide=process_wide):
            error = pool.submit(chaos_call, int).exception()
        assert isinstance(error, AuthError) == process_wide
        assert pool.submit(chaos_call, int).result() == 0


def test_a_session_can_be_bound_in_an_older_context():
    older = contextvars.copy_context()

    def work(session):
        with session.bound():
            chaos_call(int)

    with chaos_session([]) as session:
        older.run(work, session)
        assert older.run(get_active_session) is None
    assert len(session.calls) == 1


def test_a_standby_session_yields_to_the_users():
    standby = ChaosSession([ac.AuthErrorFault()])
    standby.standby = True
    with standby.process_wide():
        assert get_active_session() is None
        with pytest.raises(AuthError):
            chaos_call(int)
        with chaos_session([]):
            assert chaos_call(int) == 0


def test_selection():
    with chaos_session("auth_error,rate_limit_storm") as session:
        with pytest.raises(ValueError, match="Multiple faults"):
            chaos_call(int)
        with pytest.raises(ValueError, match="not configured"):
            chaos_call(int, faults=["tool_failure"])
        with pytest.raises(RateLimitStormError):
            chaos_call(int, faults=["rate_limit_storm"])
        assert chaos_call(int, faults=[]) == 0
    assert [call["status"] for call in session.calls.as_json()] == ["error", "ok"]


def test_faults_must_match_their_door():
    with chaos_session("stream_cut"), pytest.raises(TypeError, match="chaos_stream"):
        chaos_call(int)
    with chaos_session([ac.StreamCutFault(probability=0)]):
        assert chaos_call(int) == 0
    with chaos_session("auth_error"), pytest.raises(TypeError, match="chaos_call"):
        list(chaos_stream("ab"))


def test_a_fault_with_no_effect_in_code_is_not_a_candidate():
    class WireOnly(BaseFault):
        name = "wire_only"

    with chaos_session([WireOnly(), "auth_error"]), pytest.raises(AuthError):
        chaos_call(int)


@pytest.mark.parametrize("faults", [None, ["tool_failure"]])
def test_two_faults_with_one_name_are_both_reached(faults):
    both = [ac.ToolCallFailureFault(tool_name=name, error_message=name * 3) for name in "ab"]
    with chaos_session(both):
        for name in "ab":
            with pytest.raises(ToolCallFailureError, match=name * 3):
                chaos_call(int, step_name=name, faults=faults)
        assert chaos_call(int, step_name="c", faults=faults) == 0


def test_a_schedule_counts_calls_and_streams_from_zero():
    with chaos_session(
        [ac.StreamCutFault(2)], at="1:auth_error,2:stream_cut,3:stream_cut"
    ) as session:
        assert chaos_call(int) == 0
        with pytest.raises(AuthError):
            chaos_call(int)
        assert list(chaos_stream("abc")) == ["a", "b"]
        assert chaos_call(int) == 0
    hits = [call["fault_type"] for call in session.calls.as_json()]
    assert hits == [None, "auth_error", "stream_cut", None]


def test_a_schedule_that_could_never_hit_is_refused():
    with pytest.raises(ValueError, match="intercept=True"), chaos_session(at="@3fa9c2e1:stall"):
        pass


def test_a_lost_reply_still_runs_the_target():
    ran = []
    with chaos_session("timeout_after_commit") as session:
        with pytest.raises(ChaosFaultError):
            chaos_call(ran.append, 1)
        with pytest.raises(ValueError, match="invalid literal"):
            chaos_call(int, "x")
    assert (ran, len(session.events)) == ([1], 1)


def test_the_call_log():
    with chaos_session("auth_error") as session:
        chaos_call(
            lambda: list(chaos_stream("a", faults=[])), step_id="1", step_name="outer", faults=[]
        )
        with pytest.raises(AuthError):
            chaos_call(int)
    outer, inner, failed = session.calls.as_json()
    assert datetime.fromisoformat(outer.pop("started_at")) >= session.started_at
    assert outer.pop("duration_s") >= inner["duration_s"] >= 0
    assert outer == {
        "sequence": 1,
        "kind": "call",
        "step_id": "1",
        "step_name": "outer",
        "status": "ok",
        "error_type": None,
        "fault_type": None,
        "event_id": None,
    }
    assert (inner["sequence"], inner["kind"]) == (2, "stream")
    assert (failed["status"], failed["error_type"]) == ("error", "AuthError")
    assert (failed["fault_type"], failed["event_id"]) == ("auth_error", session.events[0].id)


def test_the_log_is_capped():
    with chaos_session([]) as session:
        for _ in range(10_003):
            chaos_call(int)
    assert (len(session.calls), session.report_fields()["calls_dropped"]) == (10_000, 3)


def test_events_is_a_live_list():
    with chaos_session("silent_degradation") as session:
        events = session.events
        chaos_call(str, "hello")
    assert [event.outcome for event in events] == ["degraded"]


def test_cancelling_cancels_the_target_and_records_no_event():
    cancelled = []

    async def target(started):
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.append(True)

    async def main():
        started = asyncio.Event()
        with chaos_session([ac.TokenTimeoutFault(0.001, "delay")]) as session:
            task = asyncio.create_task(chaos_acall(target, started))
            await started.wait()
            task.cancel()
            await asyncio.wait([task])
        assert (cancelled, session.events, session.safety.in_flight) == ([True], [], 0)

    asyncio.run(main())


def test_async_delays_use_neither_the_loop_nor_a_thread():
    async def main():
        threads = threading.active_count()
        with chaos_session([ac.TokenTimeoutFault(60)]) as session:
            tasks = [asyncio.create_task(chaos_acall(asyncio.sleep, 0)) for _ in range(50)]
            await asyncio.sleep(0)
            assert session.safety.in_flight == 50
            assert threading.active_count() <= threads
            assert all(task.cancel() for task in tasks)

    asyncio.run(main())


def test_no_event_is_lost_or_doubled_under_load():
    def thread_work(_):
        return sum(chaos_call(str, "clean") == "hit" for _ in range(50))

    async def main():
        fault = ac.InfiniteLoopFault(3_000, "hit")
        with chaos_session([fault], process_wide=True) as session, ThreadPoolExecutor(64) as pool:
            threads = pool.map(thread_work, range(64))
            tasks = await asyncio.gather(*(chaos_acall(asyncio.sleep, 0) for _ in range(1_000)))
            return session, tasks.count("hit") + sum(threads)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        session, felt = asyncio.run(main())
    finally:
        sys.setswitchinterval(interval)
    calls = session.calls.as_json()
    assert (felt, session.safety.injections, session.safety.in_flight) == (3_000, 3_000, 0)
    assert [call["sequence"] for call in calls] == list(range(1, 4_201))
    assert sorted(e.detail["forced_turn"] for e in session.events) == list(range(1, 3_001))
    assert {call["event_id"] for call in calls} - {None} == {e.id for e in session.events}
