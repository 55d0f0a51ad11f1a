"""The same faults around a Python callable, and their parameters."""

import asyncio
import copy
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from agentic_chaos import FAULT_REGISTRY, chaos_acall, chaos_call, chaos_session, chaos_stream
from agentic_chaos.chaos.faults import ChaosFaultError, TokenTimeoutError
from agentic_chaos.chaos.faults.mutator import MutatorFault
from agentic_chaos.chaos.faults.prompts import AmnesiaFault
from agentic_chaos.cli.main import app
from agentic_chaos.protocols.providers.dialects import CHAT


@pytest.mark.parametrize(
    ("name", "parameters", "kind"),
    [
        ("rate_limit", {}, "rate_limit"),
        ("server_error", {}, "server_error"),
        ("overloaded", {}, "overloaded"),
        ("gateway_html", {}, "bad_gateway"),
        ("quota_exhausted", {}, "quota"),
        ("outage", {}, "unavailable"),
        ("connection_drop", {}, "connection"),
        ("stall", {"hang_seconds": 0}, "timeout"),
        ("gaslighter", {"timeout_range": (0, 0), "seed": 0}, "rate_limit"),
    ],
)
def test_a_refused_call_never_runs(name, parameters, kind):
    fault = FAULT_REGISTRY[name](**parameters)
    with chaos_session([fault]) as session, pytest.raises(ChaosFaultError) as caught:
        chaos_call(pytest.fail, "The target ran.")
    assert caught.value.event is session.events[0]
    assert pickle.loads(pickle.dumps(caught.value)).kind == kind


def test_timeout_after_commit_runs_the_call_first():
    ledger = []

    async def pay():
        ledger.append("async")

    with chaos_session("timeout_after_commit"):
        with pytest.raises(TokenTimeoutError):
            chaos_call(ledger.append, "sync")
        with pytest.raises(TokenTimeoutError):
            asyncio.run(chaos_acall(pay))
    assert ledger == ["sync", "async"]


def test_latency_changes_nothing_else():
    with chaos_session([FAULT_REGISTRY["latency"](delay_seconds=0.001)]) as session:
        assert chaos_call(abs, -1) == 1
    assert [event.outcome for event in session.events] == ["delayed"]


@pytest.mark.parametrize(
    ("name", "kind"), [("stream_drop", "connection"), ("stream_error", "overloaded")]
)
def test_a_python_stream_breaks_after_its_first_chunk(name, kind):
    chunks = []
    with chaos_session(name), pytest.raises(ChaosFaultError) as caught:
        chunks.extend(chaos_stream("abc"))
    assert (chunks, caught.value.kind) == (["a"], kind)


def conversation(length):
    spoken = [{"role": ("user", "assistant")[n % 2], "content": str(n)} for n in range(length - 1)]
    return [{"role": "system", "content": "rules"}, *spoken]


@pytest.mark.parametrize("name", ["amnesia", "distractor"])
def test_the_callers_own_history_is_left_alone(name):
    messages = conversation(10)
    with chaos_session(name):
        assert chaos_call(lambda messages: messages, messages=messages) != conversation(10)
    assert messages == conversation(10)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("strategy", ["random", "oldest_first"])
def test_amnesia_drops_its_share(strategy, seed):
    before = conversation(40)
    after = AmnesiaFault(strategy=strategy, seed=seed).edit(CHAT, {"messages": before})[0]
    kept = after["messages"]
    assert 4 <= 40 - len(kept) <= 12
    assert (kept[0], kept[-1]) == (before[0], before[-1])
    assert (kept[1:] == before[41 - len(kept) :]) == (strategy == "oldest_first")


@pytest.mark.parametrize("seed", range(20))
def test_amnesia_drops_a_tool_call_with_its_result(seed):
    messages = conversation(2)
    for n in range(4):
        asked = {"id": f"c{n}", "type": "function", "function": {"name": "f", "arguments": "{}"}}
        messages.append({"role": "assistant", "tool_calls": [asked]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": "ok"})
    after, _ = AmnesiaFault(seed=seed).edit(CHAT, {"messages": messages})
    assert (len(after["messages"]), CHAT.history_error(after)) == (8, None)


def test_mutator_at_full_rates():
    fault = MutatorFault(mutation_rates={"boolean_flip": 1, "numeric_shift": 1, "key_mangle": 1})
    mutated = fault.mutate({"ok": True, "sum": [2, 1.5, 0, None, "7"], "aaaa": 1})
    assert mutated == {"ok": False, "sum": [20, 15.0, 0, None, "7"], "aaa": 10}


def test_mutator_changes_each_field_at_its_rate_and_keeps_rates_not_named():
    mutated = MutatorFault(mutation_rates={"numeric_shift": 0.1}, seed=1).mutate([1, False] * 5000)
    assert mutated.count(10) == pytest.approx(500, abs=75)
    assert sum(item is True for item in mutated) == pytest.approx(2500, abs=125)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab", max_size=5), inner),
    max_leaves=12,
)


def outline(value):
    if isinstance(value, dict):
        return [outline(item) for item in value.values()]
    if isinstance(value, list):
        return tuple(map(outline, value))
    return value if isinstance(value, str) else type(value)


@given(JSON, st.integers(0, 9))
@settings(derandomize=True, deadline=None, database=None)
def test_mutator_always_changes_something_and_loses_nothing(value, seed):
    given_value = {"n": 1, "v": value}
    before = copy.deepcopy(given_value)
    mutated = MutatorFault(seed=seed).mutate(given_value)
    assert given_value == before != mutated
    assert outline(mutated) == outline(before)


def test_mutator_still_changes_something_when_every_misspelling_is_taken():
    value = {"aaaa": "x", "aaa": "y", "n": 1}
    assert all(MutatorFault(seed=seed).mutate(value) != value for seed in range(50))


@pytest.mark.parametrize(
    ("name", "parameters", "cause"),
    [
        ("latency", {"delay_seconds": 6}, "at most 5"),
        ("rate_limit", {"retry_after": -1}, "retry_after must be"),
        ("stall", {"hang_seconds": "long"}, "hang_seconds must be"),
        ("duplicate_tool_call", {"same_id": "no"}, "true or false"),
        ("amnesia", {"strategy": "newest"}, "strategy must be"),
        ("distractor", {"instruction": " "}, "some text"),
        ("gaslighter", {"timeout_range": 3}, "two numbers"),
        ("gaslighter", {"timeout_range": [3, 1]}, "exceeds the longest"),
        ("mutator", {"mutation_rates": {"bool_flip": 1}}, "Did you mean 'boolean_flip'"),
        ("mutator", {"mutation_rates": {"key_mangle": 2}}, "between 0 and 1"),
    ],
)
def test_a_bad_parameter_is_named(name, parameters, cause):
    with pytest.raises(ValueError, match=cause):
        FAULT_REGISTRY[name](**parameters)


def test_the_catalogue_command_and_the_docs_list_every_fault(request):
    listing = CliRunner().invoke(app, ["faults"]).output
    manual = (request.config.rootpath / "docs" / "faults.md").read_text(encoding="utf-8")
    for name, fault in FAULT_REGISTRY.items():
        assert f"  {name}" in listing and fault.summary in listing
        assert f"| `{name}`" in manual


def test_the_catalogue_command_shows_one_fault():
    assert "retry_after = 2.0" in CliRunner().invoke(app, ["faults", "Rate-Limit"]).output
    unknown = CliRunner().invoke(app, ["faults", "rate_limt"])
    assert unknown.exit_code == 2 and "Did you mean 'rate_limit'" in unknown.output
