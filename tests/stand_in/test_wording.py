"""Which text the stand-in may put in other words, and what its apology looks like."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.providers.conversation import ModelReply
from agentic_chaos.protocols.providers.wording import APOLOGY, is_free_text, reworded
from agentic_chaos.recording.stand_in.replies import apology


@pytest.mark.parametrize(
    ("name", "text", "is_free"),
    [
        ("memo", "Rent - Jan", True),
        ("memo", "January Rent Payment", True),
        ("memo", "Payment for invoice(s) due in January", True),
        ("", "Hi Bob, track your parcel at https://shop.test/t?id=5 today.", True),
        ("memo", "一月分の家賃の支払い", True),
        ("city", "New York", False),
        ("when", "2027-01-05 10:00", False),
        ("searchQuery", "cheap flights to Oslo", False),
        ("input", "SELECT name FROM users", False),
        ("input", "git commit -m fix", False),
        ("input", "echo paid >> ledger", False),
        ("input", "def total(rows): return sum(row_sums(rows))", False),
    ],
)
def test_only_prose_is_free(name, text, is_free):
    assert is_free_text(name, text) == is_free


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("abcé,.", min_size=1), min_size=1).map(" ".join))
def test_each_rewording_is_new_and_keeps_every_letter(text):
    versions = [reworded(text, serial) for serial in range(9)]

    assert len({text, *versions}) == 10
    for letters in map(iter, versions):
        assert all(letter in letters for letter in text)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (
            {"paid": True, "status": "completed", "sum": 5},
            {"paid": False, "status": "failure", "sum": 5},
        ),
        (["Rent is due", "A1"], [APOLOGY, "A1"]),
    ],
)
def test_an_apology_keeps_the_answers_form_and_claims_nothing(answer, expected):
    body = {"messages": [], "response_format": {"enum": ["completed", "failure"]}}
    request = Request("POST", "http://model/v1/chat/completions", [], json.dumps(body).encode())

    said = apology(ModelReply(json.dumps(answer)), Classifier().classify(request))

    assert json.loads(said.text) == expected
