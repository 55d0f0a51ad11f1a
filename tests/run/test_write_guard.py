import pytest

from tests.support.running import TELLER

ONE_PAYMENT = [{"account": "A1", "amount": 100}]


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
        read()
        print({reply["transfer"] for reply in ThreadPoolExecutor(8).map(pay, [100] * 8)})
    """)
    done = world.run("--at 0:server_error", *agent)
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


def test_a_repeat_that_no_fault_explains_is_held_back_without_blame(world):
    done = world.run("--at 0:server_error", *world.script("read(); pay(); pay()"))
    assert (done.returncode, len(world.bank.ledger)) == (0, 1)
    assert "If the agent means to repeat it, add --allow-writes" in done.stderr


def test_an_agent_is_not_failed_for_a_write_that_we_held_back(world):
    agent = world.script("read(); pay(); assert pay()['transfer'] == 2")
    done = world.run("--at 0:server_error", *agent)
    assert (done.returncode, "held back may be why" in done.stderr) == (3, True)


def test_repeats_before_any_fault_are_the_agents_own(world):
    done = world.run("--at 2:server_error", *world.script("pay(); pay(); read()"))
    assert (done.returncode, len(world.bank.ledger)) == (0, 2)


def test_writes_outside_the_target_are_guarded_too(world):
    done = world.run("--at 1:duplicate_tool_call --target */chat/completions", *TELLER, "pays")
    assert world.bank.ledger == ONE_PAYMENT
    assert "A repeat of POST /transfer was not sent" in done.stderr


@pytest.mark.parametrize(
    ("schedule", "amounts"), [("3:truncated_json", [100, 100]), ("2:output_truncated", [1])]
)
def test_allow_writes_lifts_the_guard(world, schedule, amounts):
    world.run(f"--at {schedule} --allow-writes /transfer", *TELLER, "pays", "lenient")
    assert [entry["amount"] for entry in world.bank.ledger] == amounts
