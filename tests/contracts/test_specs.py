import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.contracts import (
    CONTRACT_REGISTRY,
    CompletesWithin,
    Contract,
    FullTopologyTraversal,
    MaxCostImpact,
    MaxRetries,
    NoRetryStorm,
    NoUnhandledError,
    RecoveredAfterFailure,
    describe_contracts,
    parse_contract,
)
from agentic_chaos.support.errors import UsageError
from tests.support.reports import report


@pytest.mark.parametrize(
    ("spec", "shown"),
    [
        ("completes_within:30", "CompletesWithin(timeout_s=30.0)"),
        ("no_unhandled_error", "NoUnhandledError()"),
        ("max_retries:3,step=search", "MaxRetries(n=3, step='search')"),
        (
            "recovered_after_failure:require_step_success=true",
            "RecoveredAfterFailure(require_step_success=True)",
        ),
        ("max_cost_impact:2,metric=calls", "MaxCostImpact(factor=2.0, metric='calls')"),
        (
            "no_retry_storm:5,window_seconds=10",
            "NoRetryStorm(max_retries_per_window=5, window_seconds=10.0)",
        ),
        (
            "full_topology_traversal:expected_nodes=Reviewer|Planner",
            "FullTopologyTraversal(expected_nodes=['Planner', 'Reviewer'])",
        ),
        ("full_topology_traversal:ignore= b | a |", "FullTopologyTraversal(ignore=['a', 'b'])"),
        (" max_retries : , n = 3 ,, step = 7 ", "MaxRetries(n=3, step='7')"),
        ("Max-Retries:3,Step=POST /pay?a=b", "MaxRetries(n=3, step='POST /pay?a=b')"),
        ("MaxRetries:3", "MaxRetries(n=3)"),
        ('max_retries:3,step="a, b"', "MaxRetries(n=3, step='a, b')"),
        ("NO_UNHANDLED_ERROR:", "NoUnhandledError()"),
    ],
)
def test_a_spec_builds_its_contract(spec, shown):
    assert repr(parse_contract(spec)) == shown


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("True", "FALSE"), ("yes", "no"), ("on", "off")]
)
def test_booleans(yes, no):
    spec = "recovered_after_failure:require-step-success="
    assert parse_contract(spec + yes).require_step_success is True
    assert parse_contract(spec + no).require_step_success is False


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("x", "Unknown contract 'x'. Known contracts: completes_within"),
        ("", "Unknown contract ''"),
        ("max_retry:3", "Did you mean 'max_retries'"),
        ("max_retries:3,search", "Too many positional"),
        ("recovered_after_failure:true", "Too many positional"),
        ("max_retries:3,stop=a", "Unknown parameter 'stop'"),
        ("max_retries:3,n=4", "given twice"),
        ("max_retries:three", "Invalid value 'three'"),
        ("max_retries:1.5", "Invalid value"),
        ("recovered_after_failure:require_step_success=maybe", "Invalid value"),
        ("max_retries", "Invalid parameters for max_retries: missing n"),
        ("completes_within:0", "positive"),
        ("completes_within:nan", "finite"),
    ],
)
def test_a_bad_spec_says_what_is_wrong(spec, message):
    with pytest.raises(ValueError, match=message):
        parse_contract(spec)


amounts = st.floats(min_value=0, exclude_min=True, allow_infinity=False)
counts = st.integers(min_value=0)
names = st.text() | st.text(alphabet='a ,|=":\\')
contracts = st.one_of(
    st.builds(CompletesWithin, amounts),
    st.builds(NoUnhandledError),
    st.builds(MaxRetries, counts, step=st.none() | names),
    st.builds(RecoveredAfterFailure, require_step_success=st.booleans()),
    st.builds(MaxCostImpact, amounts, metric=st.just("calls"), baseline_value=st.none() | amounts),
    st.builds(NoRetryStorm, counts, window_seconds=amounts),
    st.builds(
        FullTopologyTraversal, expected_nodes=st.none() | st.lists(names), ignore=st.lists(names)
    ),
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(contracts)
def test_specs_round_trip(contract):
    again = parse_contract(contract.spec())
    assert (type(again), again.parameters()) == (type(contract), contract.parameters())


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(sorted(CONTRACT_REGISTRY)), st.text(alphabet='n1 .,|=":\\-'))
def test_any_text_is_a_contract_or_a_usage_error(name, arguments):
    try:
        contract = parse_contract(f"{name}:{arguments}")
    except UsageError as error:
        assert name in str(error)
    else:
        assert contract.name == name


def test_a_custom_contract_can_be_registered(monkeypatch):
    class FewEvents(Contract):
        """Few faults fire.

        And more words."""

        name = "few_events"

        def __init__(self, limit, strict=False):
            self.limit, self.strict = limit, strict

        def check(self, report, *, baseline=None):
            return self.result("passed", "fine", events=0)

    monkeypatch.setitem(CONTRACT_REGISTRY, "few_events", FewEvents)
    assert parse_contract("few_events:2,strict=on").check(report()).as_json() == {
        "contract": "few_events",
        "status": "passed",
        "message": "fine",
        "parameters": {"limit": 2, "strict": True},
        "observed": {"events": 0},
    }
    assert {
        "name": "few_events",
        "class": "FewEvents",
        "summary": "Few faults fire.",
        "positional": ["limit"],
        "parameters": ["limit", "strict"],
    } in describe_contracts()


def test_descriptions_are_sorted_and_cover_the_registry():
    described = describe_contracts()
    assert [row["name"] for row in described] == sorted(CONTRACT_REGISTRY)
    assert all(row["summary"] for row in described)
