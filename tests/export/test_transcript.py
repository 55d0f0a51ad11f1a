"""Which messages a report keeps of a run's calls."""

import json
import random

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.draws import seeded
from agentic_chaos.export.schema import Row
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.json_data import json_response
from agentic_chaos.protocols.scope import Scope
from agentic_chaos.support.redact import Redactor
from agentic_chaos.trials.transcript import MAX_MESSAGE_CHARACTERS, Transcriber

KEY = "Zq7Xw2Vu9Ts4Rp8On3Ml6Kj1Ih5Gf0EdCANARY"
SYSTEM = {"role": "system", "content": "Be brief."}


def attempt(url, body, reply, headers=(), damaged=None):
    sent = body if isinstance(body, bytes) else json.dumps(body).encode()
    call = Scope().classifier().classify(Request("POST", url, list(headers), sent))
    made = Attempt(call, 0, 0.0)
    made.stand_in = reply if isinstance(reply, Response) else json_response(200, reply)
    if damaged is not None:
        made.fault, made.replacement = seeded("truncated_json"), Response(200, [], damaged)
    return made


def chat(*messages):
    choice = {"message": {"role": "assistant", "content": "Fine."}, "finish_reason": "stop"}
    reply = {"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}
    return attempt("http://llm/v1/chat/completions", {"model": "m", "messages": messages}, reply)


def user(text):
    return {"role": "user", "content": text}


def step(number):
    call = {"id": "c", "type": "function", "function": {"name": f"t{number}", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "c", "content": f"r{number}"}
    return {"role": "assistant", "tool_calls": [call]}, result


def texts(attempts, field="asked", first=0):
    rows = [Row() for _ in attempts[first:]]
    messages = Transcriber(Redactor({"SHOP_API_KEY": KEY})).add_to(rows, attempts, first)
    named = ([messages[each] for each in row[field]] for row in rows)
    return [[f"{each.name} {each.text}".strip() for each in said] for said in named]


def test_a_request_keeps_only_what_is_new_in_it():
    history = [SYSTEM, user("Go."), *step(1)]
    handed_over = [SYSTEM | {"content": "Be bold."}, *history[1:], *step(2), *step(3)]
    attempts = [
        chat(*history),
        chat(*history, *step(2), user("Hurry.")),
        chat(*handed_over),
        chat(SYSTEM, user("Another task.")),
    ]
    expected = [
        ["Be brief.", "Go.", "t1 {}", "t1 r1"],
        ["t2 r2", "Hurry."],
        ["Be bold.", "t3 r3"],
        ["Be brief.", "Another task."],
    ]
    assert texts(attempts) == expected
    assert texts(attempts, first=1) == expected[1:]


def test_a_long_history_that_opens_a_run_keeps_its_start_and_its_end():
    (said,) = texts([chat(SYSTEM, *(user(str(number)) for number in range(500)))])
    assert (said[:2], said[-1], len(said)) == (
        ["Be brief.", "461 messages are left out."],
        "499",
        41,
    )


def test_a_long_message_is_cut_with_a_notice_and_no_cut_leaves_part_of_a_secret():
    rng = random.Random(0)
    for _ in range(40):
        text = "".join(f"{'w ' * rng.randrange(30)}{KEY} " for _ in range(rng.randrange(90, 400)))
        cut = json.dumps(text).encode()[: text.index(KEY, rng.randrange(4000)) + 30]
        edited = attempt("http://shop/a", b"", text, damaged=cut)
        shown = [
            texts([chat(user(text))]),
            texts([edited], "answered"),
            texts([edited], "intended"),
        ]
        for ((kept,),) in shown:
            assert len(kept) <= MAX_MESSAGE_CHARACTERS
            assert "characters left out" in kept or len(cut) <= MAX_MESSAGE_CHARACTERS
            assert not any(KEY[at : at + 4] in kept for at in range(len(KEY) - 3))


def test_an_edit_deep_in_a_long_reply_is_kept():
    text = "word " * 5000
    edited = attempt("http://shop/a", b"", f"{text}100 {text}", damaged=f"{text}1 {text}".encode())
    assert "word 100 word" in texts([edited], "intended")[0][0]
    assert "word 1 word" in texts([edited], "answered")[0][0]


def test_a_call_that_the_redactor_never_saw_loses_its_secrets_too():
    form = [("content-type", "application/x-www-form-urlencoded")]
    attempts = [
        attempt("http://shop/in?token=abc&page=2", b"user=ann&password=hunter", {}, form),
        attempt("http://shop/pay", {"with": KEY[::-1], "to": "Zoë"}, {}),
        attempt("http://shop/photo", b"\xff\xd8" * 50, {}),
    ]
    assert texts(attempts) == [
        ["?token=[redacted]&page=2\nuser=ann&password=[redacted]"],
        ['{"with": "[redacted]", "to": "Zoë"}'],
        ["[… data that is not text …]"],
    ]
