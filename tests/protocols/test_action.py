"""Which two writes are one action."""

import html
import json
import time
import uuid
from datetime import datetime, timedelta, timezone
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.protocols.action import Context, UnseenContext, is_same_action
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.identity import identify
from agentic_chaos.protocols.json_data import json_response
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall

seeded = settings(derandomize=True, max_examples=200, deadline=None)
NOTHING = Context([])
ID, OTHER_ID = (str(uuid.UUID(int=Random(n).getrandbits(128))) for n in (1, 2))


def post(body, url="http://bank/pay", headers=()):
    return Classifier().classify(Request("POST", url, list(headers), json.dumps(body).encode()))


def model_wrote(memo, prompt="Pay the rent."):
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
    call = post(body, "http://model/v1/chat/completions")
    reply = ModelReply("", (ToolCall("c1", "pay", json.dumps({"memo": memo})),))
    return Context([(call, call.dialect.write(reply, body, model="m", streamed=False))])


def same(one, other, before=NOTHING, since=NOTHING, guess_ids=True):
    fields = (identify(post({"amount": 100, "x": value})).fields for value in (one, other))
    return is_same_action(*fields, before, since, 5, guess_ids=guess_ids)


@pytest.mark.parametrize(
    "spell",
    [
        datetime.isoformat,
        datetime.timestamp,
        lambda at: int(at.timestamp() * 1000),
        lambda at: int(at.timestamp()) * 10**9,
        lambda at: f"sent {at:%Y-%m-%d %H:%M:%S}",
        lambda at: f"PAY-{at:%Y%m%d%H%M%S}",
        lambda at: f"report_{at:%Y%m%d_%H%M%S}.csv",
        lambda at: f"run_{at:%Y-%m-%dT%H-%M-%S}",
    ],
)
def test_only_a_time_that_moves_with_the_clock_is_fresh(spell):
    now, hour, second = datetime.now(timezone.utc), timedelta(hours=1), timedelta(seconds=1)
    long_ago = now - 10_000 * hour

    assert same(spell(now), spell(now + 3 * second))
    assert not same(spell(now), spell(now + hour))
    assert not same(spell(long_ago), spell(long_ago + second))


@seeded
@given(st.integers(0, 10**15), st.integers(1, 9), st.sampled_from(["{}", "INV-{}", "order{:08}"]))
def test_neighbours_in_a_sequence_are_two_actions(number, step, form):
    number -= number % 10  # No carry, as in any run of a few ids.
    if abs(number - time.time()) > 10**6:
        assert not same(form.format(number), form.format(number + step))


@seeded
@given(st.integers(0, 10**6), st.sampled_from(["{}", "ref-{}", "Order {} is due"]))
def test_random_ids_are_fresh(seed, form):
    rng = Random(seed)
    for make in (lambda: uuid.UUID(int=rng.getrandbits(128)), lambda: rng.randbytes(12).hex()):
        one, other = form.format(make()), form.format(make())
        assert same(one, other)
        assert not same(one, other, guess_ids=False)


@pytest.mark.parametrize(
    ("one", "other"),
    [(17, 18), (150_000, 927_431), ("Alice Smith", "Bob Jones"), ("lisbon", "zurich")],
)
def test_plain_data_is_never_fresh(one, other):
    assert not same(one, other)


def test_an_id_that_a_reply_supplied_is_data():
    listing = Context([(post({}, "http://bank/open"), json_response(200, [ID, OTHER_ID]))])

    assert same(ID, OTHER_ID)
    assert not same(ID, OTHER_ID, before=listing)


@pytest.mark.parametrize("again", ["The rent of January", "Rent", "", "一月份的房租已付"])
def test_a_models_free_text_is_not_data(again):
    assert same("January rent", again, model_wrote("January rent"), model_wrote(again))


def test_text_is_data_if_the_model_copied_it_or_had_written_it_before():
    names, prompt = ("Ada King", "Bob Jones"), "Pay Ada King and Bob Jones."

    assert not same(*names, *(model_wrote(name, prompt) for name in names))
    assert not same("Paid in full", "See you soon", model_wrote("Paid in full. See you soon"))


def test_an_operation_named_in_a_header_is_part_of_a_call():
    get, delete = (
        post({"Key": 1}, "http://db/", [("X-Amz-Target", f"DynamoDB_20120810.{name}Item")])
        for name in ("Get", "Delete")
    )
    assert identify(get).key != identify(delete).key


@pytest.mark.parametrize(
    "one, other",
    [
        ("5f0c2d1e-c8a1-11f1-8001-000000000001", "60b4e77a-c8a1-11f1-8001-000000000001"),
        ("ref Zk3-9qLw_8RtYb2VnA0s", "ref pQ7xM4c-He-1uJd6KoW5"),
    ],
)
def test_ids_of_other_shapes_are_fresh(one, other):
    assert same(one, other)


@pytest.mark.parametrize(
    "lay_out",
    [
        str,
        lambda text: "<p>" + html.escape(text).replace("\n", "<br>") + "</p>",
        lambda text: json.dumps({"text": text}),
        lambda text: f"Memo: {' '.join(text.split())}",
    ],
)
@pytest.mark.parametrize(
    "memos",
    [
        ('Hi Bob,\nyour rent is "paid".', "Dear Bob,\nwe've paid the rent!"),
        ("ค่าเช่าเดือนมกราคม", "ชำระค่าเช่าประจำเดือนมกราคม"),
        ("支付1月份房租", "1月房租付款完成"),
    ],
)
def test_free_text_is_known_in_any_script_and_layout(memos, lay_out):
    assert same(*map(lay_out, memos), *map(model_wrote, memos))
    assert not same(*map(lay_out, memos))


def test_with_no_model_in_sight_prose_is_free_but_its_numbers_are_not():
    unseen = UnseenContext(), UnseenContext()

    assert same("Rent for January", "Monthly rent, January", *unseen)
    assert not same("Approve request 17", "Approve request 18", *unseen)
    assert not same("alice", "bob", *unseen)


@pytest.mark.parametrize(
    "name, is_data",
    [
        *((name, True) for name in ("X-Tenant-Id", "Stripe-Account", "X-Amz-Target")),
        *((name, False) for name in ("X-Attempt", "X-Request-Id", "Authorization", "traceparent")),
    ],
)
def test_a_header_is_data_unless_it_is_about_the_attempt(name, is_data):
    keys = {identify(post({}, headers=[(name, value)])).key for value in ("1", "2")}

    assert len(keys) == 1 + is_data


def test_a_boolean_is_the_same_however_a_form_spells_it():
    assert same("False", "false") and same("True", True)
    assert not same("False", "true") and not same("Bob", "bob")
