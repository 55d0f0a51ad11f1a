"""Which events get a score, from which judge, and what a failing judge costs."""

import asyncio
import dataclasses
import json
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import openai
import pytest
import trio
from typer.testing import CliRunner

import agentic_chaos as ac
from agentic_chaos import chaos_acall, chaos_call, chaos_session, fidelity_session, mock
from agentic_chaos.chaos import BaseFault, FaultOutcome
from agentic_chaos.cli.main import app
from agentic_chaos.judges import FidelitySession, get_active_fidelity_session, score_outcome
from agentic_chaos.models import ChaosEvent

ROOT = Path(__file__).parents[2]


class Spy:
    name = "spy"

    def __init__(self, answer=lambda: 0.5):
        self.answer = answer
        self.seen = []

    def score(self, **given):
        self.seen.append(given)
        return self.answer()


class Custom(BaseFault):
    name = "custom"

    def __init__(self, **outcome):
        super().__init__()
        self.outcome = outcome

    def trigger(self, call, *, step_id, step_name):
        return FaultOutcome("worse", new_event(), **self.outcome)


def new_event():
    return ChaosEvent(fault_type="custom", outcome="degraded", message="Made worse.")


def in_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


async def echo(value):
    return value


@pytest.fixture(params=["sync", "async"])
def call(request):
    if request.param == "sync":
        return lambda value, **step: chaos_call(lambda: value, **step)
    return lambda value, **step: asyncio.run(chaos_acall(echo, value, **step))


def test_a_session_holds_its_judge_until_it_ends():
    judge = Spy()
    with pytest.raises(KeyError), fidelity_session(judge) as session:
        assert get_active_fidelity_session() is session == FidelitySession(judge)
        with pytest.raises(RuntimeError, match="Nested"), fidelity_session(judge):
            pass
        assert get_active_fidelity_session() is session
        raise KeyError
    assert [field.name for field in dataclasses.fields(session)] == ["judge"]
    assert get_active_fidelity_session() is None
    assert in_thread(get_active_fidelity_session) is None


def test_a_task_inherits_the_judge_and_its_sibling_does_not():
    async def look():
        return get_active_fidelity_session()

    async def main():
        sibling = asyncio.create_task(look())
        with fidelity_session(Spy()) as session:
            assert await asyncio.gather(sibling, look()) == [None, session]

    asyncio.run(main())


@pytest.mark.parametrize("judge_first", [True, False])
def test_a_thread_that_faults_reach_is_scored(judge_first):
    blocks = [fidelity_session(Spy()), chaos_session("silent_degradation", process_wide=True)]
    with blocks[not judge_first] as outer, blocks[judge_first] as inner:
        in_thread(lambda: chaos_call(str, "text"))
    assert (inner if judge_first else outer).events[0].fidelity_score == 0.5


def test_a_thread_keeps_its_own_judge_and_borrows_none_in_doubt():
    def with_its_own():
        with fidelity_session(Spy()) as own:
            return get_active_fidelity_session() is own, in_thread(get_active_fidelity_session)

    with fidelity_session(Spy()):
        assert in_thread(with_its_own) == (True, None)


def test_another_threads_experiment_does_not_borrow_the_judge():
    def experiment():
        with chaos_session("silent_degradation") as session:
            chaos_call(str, "text")
        return session.events[0].fidelity_score

    with chaos_session([]), fidelity_session(Spy()):
        assert in_thread(experiment) is None


@pytest.mark.parametrize(
    "fault",
    [
        ac.SilentDegradationFault(),
        ac.MemoryCorruptionFault(),
        ac.ToolCallFailureFault("empty"),
        Custom(baseline={"content": "clean"}),
    ],
    ids=lambda fault: fault.name,
)
def test_an_event_is_scored_once_on_the_raw_values(fault, call):
    with fidelity_session(judge := Spy()), chaos_session([fault]) as session:
        observed = call({"content": "clean"}, step_id="1", step_name="llm")
    step = {"step_id": "1", "step_name": "llm"}
    assert judge.seen == [{"baseline": {"content": "clean"}, "observed": observed, **step}]
    [event] = session.to_report("r").chaos_events
    assert (event["fidelity_score"], event["detail"]["judge"]) == (0.5, "spy")


def test_a_custom_fault_that_raises_is_scored_too(call):
    fault = Custom(baseline="clean", raised=KeyError())
    with fidelity_session(Spy()), chaos_session([fault]) as session, pytest.raises(KeyError):
        call("clean")
    assert session.events[0].fidelity_score == 0.5


def test_the_baseline_is_taken_before_an_edit_in_place(call):
    with fidelity_session(judge := Spy()), chaos_session("silent_degradation"):
        call(SimpleNamespace(content="clean"))
        call(SimpleNamespace(content="clean", uncopyable=threading.Lock()))
    assert [each["baseline"] for each in judge.seen] == [SimpleNamespace(content="clean"), "clean"]


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        (ac.InfiniteLoopFault(), {}),
        (ac.TokenTimeoutFault(0, "delay"), {}),
        (Custom(), {}),
        (ac.SilentDegradationFault(), {"dry_run": True}),
    ],
)
def test_what_is_not_scored(fault, options, call):
    with fidelity_session(judge := Spy()), chaos_session([fault], **options) as session:
        call("text")
    assert (judge.seen, len(session.events + session.planned_events)) == ([], 1)


def test_a_stream_is_not_scored():
    with fidelity_session(judge := Spy()), chaos_session("stream_cut") as session:
        assert list(ac.chaos_stream("abc")) == ["a"]
    assert (judge.seen, session.events[0].fidelity_score) == ([], None)


def test_wrappers_and_trio_are_scored():
    with fidelity_session(judge := Spy()), chaos_session("memory_corruption"):
        ac.wrap_tool(str, tool_name="tool")("text")
        asyncio.run(ac.wrap_node(echo, node_name="node")("text"))
        trio.run(ac.wrap_tool(echo, tool_name="trio"), "text")
    assert [each["step_name"] for each in judge.seen] == ["tool", "node", "trio"]


def test_a_judge_may_use_the_patched_client_and_wrapped_calls():
    def ask():
        messages = [{"role": "user", "content": "Say something long enough"}]
        return client.chat.completions.create(model="m", messages=messages).choices[0].message

    def answer():
        wrapped = chaos_call(str, "whole", faults=["silent_degradation"])
        return (ask().content, wrapped) == (clean, "whole")

    with mock.serve() as model, openai.OpenAI(base_url=f"{model.url}/v1", api_key="k") as client:
        clean = ask().content
        with fidelity_session(Spy(answer)), chaos_session("silent_degradation") as session:
            ac.patch_openai(client)
            assert ask().content != clean
    assert [event.fidelity_score for event in session.events] == [1.0]
    assert len(session.calls.as_json()) == 1


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: 1.5, "between 0.0 and 1.0")],
)
def test_a_failing_judge_costs_only_the_score(answer, reason, call, caplog):
    fault = ac.SilentDegradationFault(str.upper)
    with fidelity_session(Spy(answer)), chaos_session([fault]) as session:
        assert call("text") == "TEXT"
    [event] = session.events
    assert (event.fidelity_score, session.calls.as_json()[0]["status"]) == (None, "ok")
    assert reason in event.detail["judge_error"] and reason in caplog.text


def test_a_key_in_a_judges_error_is_masked(monkeypatch, caplog):
    monkeypatch.setenv("JUDGE_API_KEY", key := "a8Zq41LmPw09xXk2Rr")
    with fidelity_session(Spy(lambda: {}[key])), chaos_session("memory_corruption") as session:
        chaos_call(str, "text")
    shown = caplog.text + json.dumps(session.events_as_json())
    assert (shown.count("KeyError"), key in shown) == (2, False)


def test_a_slow_judge_leaves_the_loop_running():
    async def main():
        loop, released = asyncio.get_running_loop(), threading.Event()

        def answer():
            loop.call_soon_threadsafe(released.set)
            return released.wait(30)

        with fidelity_session(Spy(answer)), chaos_session("memory_corruption") as session:
            await chaos_acall(echo, "text")
        return session.events[0].fidelity_score

    assert asyncio.run(main()) == 1.0


def test_async_judges_work_inside_a_running_loop():
    async def evaluator(**_):
        await asyncio.sleep(0)
        return 0.25

    async def main(judge):
        with fidelity_session(judge), chaos_session("memory_corruption") as session:
            chaos_call(str, "text")
            await chaos_acall(echo, "text")
        return [event.fidelity_score for event in session.events]

    for judge in ac.PydanticEvalsJudge(evaluator), Spy(evaluator):
        assert asyncio.run(main(judge)) == [0.25, 0.25]


def test_scoring_by_hand():
    event = new_event()
    score_outcome(event, baseline="a", observed="b")
    with fidelity_session(Spy(lambda: 1)):
        score_outcome(event, baseline=None, observed="b")
        assert (event.fidelity_score, event.detail) == (None, {})
        assert score_outcome(event, baseline="", observed="b") is None
    assert (repr(event.fidelity_score), event.detail) == ("1.0", {"judge": "spy"})


@pytest.mark.parametrize("score", [-0.1, 1.1, float("nan"), float("inf"), None, "good"])
def test_a_score_out_of_range_is_refused_by_hand(score):
    refused = pytest.raises(ValueError, match=r"between 0\.0 and 1\.0")
    with fidelity_session(Spy(lambda: score)), refused:
        score_outcome(new_event(), baseline="a", observed="b")


@pytest.mark.parametrize("command", ["chaos", "agent"])
def test_the_table_of_events_gains_a_column(command, tmp_path):
    def run(source):
        (tmp_path / "s.py").write_text(f"import agentic_chaos as ac\n{source}")
        words = [command, "run", str(tmp_path / "s.py"), "--inject", "silent_degradation"]
        return CliRunner().invoke(app, words).output

    plain = "ac.chaos_call(str, 'text', step_name='plain')\n"
    assert "Fidelity" not in run(plain)
    judge = "ac.PydanticEvalsJudge(lambda **_: 1 / 3)"
    shown = run(f"{plain}with ac.fidelity_session({judge}): ac.chaos_call(str, 'text')")
    assert [line.split()[3] for line in shown.splitlines()[1:4]] == ["Fidelity", "-", "0.33"]


def test_the_example(capsys):
    with chaos_session("memory_corruption") as session:
        runpy.run_path(str(ROOT / "examples/chaos_fidelity_demo.py"))
    assert 0 < session.events[0].fidelity_score < 1
    assert "1042" in capsys.readouterr().out
