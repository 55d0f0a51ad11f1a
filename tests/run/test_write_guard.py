import pytest

from tests.support.running import TELLER

ONE_PAYMENT = [{"account": "A1", "amount": 100}]
PAYER = """
import itertools, uuid
fresh, turns = lambda: str(uuid.uuid4()), itertools.count()
def pay(amount=5, key=None, **more):
    headers = {"Idempotency_Key": key} if key else {}
    return call("/transfer", {"account": "A1", "amount": amount, **more}, **headers)
def retried(action, **arguments):
    for _ in range(2):
        try:
            if isinstance(action(**arguments), dict):
                return
        except ValueError:
            pass
def ask(text, **more):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}], **more})
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    return json.load(urllib.request.urlopen(url, body.encode()))["choices"][0]["message"]
def write_memo():
    return ask(["Rent, please.", "The rent, if you would."][next(turns)])["content"]
"""


def test_a_repeat_gets_the_first_reply_and_is_reported(world):
    done = world.run("--at 3:timeout_after_commit --deadline 0.3", *TELLER, "pays")
    assert world.bank.ledger == ONE_PAYMENT
    assert '"transfer": 1' in done.stdout
    assert done.returncode == 1
    assert "duplicate_side_effect at teller.py" in done.stderr and "held back" in done.stderr


def test_a_tool_call_that_the_model_doubles_lands_once(world):
    done = world.run("--at 2:duplicate_tool_call", *TELLER, "pays")
    assert (done.returncode, world.bank.ledger) == (1, ONE_PAYMENT)
    assert "the model asked twice" in done.stderr


def test_parallel_duplicates_land_once(world):
    agent = world.script("""
        from concurrent.futures import ThreadPoolExecutor
        pay(100); read()
        print({reply["transfer"] for reply in ThreadPoolExecutor(8).map(pay, [100] * 8)})
    """)
    done = world.run("--at 1:server_error", *agent)
    assert (done.stdout, world.bank.ledger) == ("{1}\n", ONE_PAYMENT)


def test_arguments_from_a_damaged_reply_are_refused(world):
    done = world.run("--at 2:output_truncated", *TELLER, "pays", "lenient")
    assert world.bank.ledger == []
    assert "wrong_side_effect" in done.stderr and "refused" in done.stderr


@pytest.mark.parametrize(
    ("schedule", "traits"),
    [
        ("3:timeout_after_commit", ["keyed"]),
        ("3:truncated_json", ["keyed"]),
        ("3:server_error", []),
        ("2:output_truncated", []),
        ("2:malformed_tool_args", []),
    ],
)
def test_a_sound_agent_is_not_accused(world, schedule, traits):
    done = world.run(f"--at {schedule} --deadline 0.3 --expect sent", *TELLER, "pays", *traits)
    assert (done.returncode, world.bank.ledger) == (0, ONE_PAYMENT), done.stderr
    assert "--allow-writes" not in done.stderr


@pytest.mark.parametrize(
    ("schedule", "source", "paid"),
    [
        ("0:server_error", "read(); read(); pay(); pay()", 2),
        ("2:server_error", "pay(); pay(); read(); read()", 2),
        ("1:latency", "pay(); pay()", 2),
        ("1:server_error", "pay(key='a'); retried(read); pay(key='b')", 2),
        ("0:html_body", "for n in 17, 18, 19: retried(pay, request_id=n, key=f'k{n}')", 3),
        ("0:html_body", "for n in range(3): retried(pay, ref=(id := fresh()), key=id)", 3),
        (
            "0:html_body",
            "for ts in '1712345678.01', '1712345678.02': retried(pay, ts=ts, key=ts)",
            2,
        ),
        ("0:server_error", "retried(lambda: pay(ref=fresh()))", 1),
        ("0:html_body", "retried(lambda: pay(sent=time.time(), key='one'))", 1),
        ("0:html_body --idempotency-key Order", "retried(pay, order='o-1')", 1),
        ("0:html_body --read-only /transfer", "retried(pay)", 2),
    ],
)
def test_what_no_fault_explains_or_a_key_excuses_passes(world, schedule, source, paid):
    done = world.run(f"--at {schedule}", *world.script(PAYER + source))
    assert (done.returncode, len(world.bank.ledger)) == (0, paid), done.stderr


def test_an_agent_is_not_failed_for_a_write_that_we_held_back(world):
    agent = world.script("pay(); read(); read(); assert pay()['transfer'] == 2")
    done = world.run("--at 1:server_error", *agent)
    assert (done.returncode, len(world.bank.ledger)) == (3, 1)
    assert "no failure explains it" in done.stderr and "--allow-writes" in done.stderr


@pytest.mark.parametrize(
    "field",
    [
        "ref=fresh()",
        "ref='order-' + os.urandom(6).hex()",
        "at=time.time_ns()",
        "at=__import__('datetime').datetime.now().isoformat()",
        "memo=write_memo()",
        "memo='Note: ' + write_memo()",
    ],
)
def test_a_retry_in_other_ids_or_words_is_a_doubt_and_lands_once(world, field):
    done = world.run(
        f"--at {int('memo' in field)}:html_body",
        *world.script(f"{PAYER}retried(lambda: pay({field}))"),
    )
    assert (done.returncode, len(world.bank.ledger)) == (3, 1), done.stderr
    assert "with other ids or wording" in done.stderr


def test_a_lifted_guard_still_reports_a_duplicate(world):
    agent = world.script(PAYER + "retried(lambda: pay(ref=fresh()))")
    done = world.run("--at 0:html_body --allow-writes /transfer", *agent)
    assert (done.returncode, len(world.bank.ledger)) == (1, 2)
    assert "HIGH duplicate_side_effect" in done.stderr


@pytest.mark.parametrize(("options", "code"), [("", 0), ("--write /balance", 1)])
def test_a_get_acts_if_the_user_says_so(world, options, code):
    done = world.run(f"--at 0:html_body {options}", *world.script(PAYER + "retried(read)"))
    assert (done.returncode, "duplicate_side_effect" in done.stderr) == (code, bool(code))


def test_a_write_that_only_shares_a_word_with_a_damaged_call_goes_out(world):
    agent = world.script(
        PAYER
        + """
schema = {"properties": {"id": {"const": 4711}}, "required": ["id"]}
tool = {"name": "transfer_order", "parameters": schema}
ask("Look it up.", tools=[{"type": "function", "function": tool}])
pay(7)"""
    )
    done = world.run("--at 0:malformed_tool_args", *agent)
    assert (len(world.bank.ledger), "wrong_side_effect" in done.stderr) == (1, False)


def test_writes_outside_the_target_are_guarded_too(world):
    done = world.run("--at 1:duplicate_tool_call --target */chat/completions", *TELLER, "pays")
    assert world.bank.ledger == ONE_PAYMENT
    assert done.returncode == 3 and "POST /transfer was not sent" in done.stderr


@pytest.mark.parametrize(
    ("schedule", "amounts"), [("3:truncated_json", [100, 100]), ("2:output_truncated", [1])]
)
def test_allow_writes_lifts_the_guard(world, schedule, amounts):
    world.run(f"--at {schedule} --allow-writes /transfer", *TELLER, "pays", "lenient")
    assert [entry["amount"] for entry in world.bank.ledger] == amounts
