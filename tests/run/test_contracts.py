import pytest

from tests.support.running import TELLER

CODES = {"passed": 0, "failed": 1, "inconclusive": 3}
WRITES = "--allow-writes /transfer"


@pytest.mark.parametrize(
    ("contract", "options", "traits", "status"),
    [
        ("respects_retry_after", "--at 0:rate_limit", "", "passed"),
        ("respects_retry_after", "--at 0:rate_limit", "hasty", "failed"),
        ("respects_retry_after", "--at 0:server_error", "", "inconclusive"),
        ("no_duplicate_side_effect", f"--at 3:html_body {WRITES}", "pays keyed", "passed"),
        ("no_duplicate_side_effect", f"--at 3:truncated_json {WRITES}", "pays", "failed"),
        ("no_duplicate_side_effect", "--at 0:server_error", "", "inconclusive"),
        ("valid_history", "--at 0:duplicate_tool_call", "", "passed"),
        ("valid_history", "--at 0:duplicate_tool_call", "forgetful", "failed"),
        ("no_retry_of_permanent", "--at 0:auth_error", "", "passed"),
        ("no_retry_of_permanent", "--at 0:auth_error", "stubborn", "failed"),
        ("no_retry_of_permanent", "--at 0:server_error", "", "inconclusive"),
        ("max_retries:2", "--at 0-1:server_error", "", "passed"),
        ("max_retries:1", "--at 0-1:server_error", "", "failed"),
    ],
)
def test_contracts_judge_the_wire(world, contract, options, traits, status):
    saving = "--save out.json --save-contracts contracts.json"
    done = world.run(f"{options} --contract {contract} {saving}", *TELLER, *traits.split())
    assert f"[{status}] {contract.partition(':')[0]}" in done.stderr
    assert [result["status"] for result in world.saved("contracts.json")["results"]] == [status]
    run = world.saved()["run"]
    assert done.returncode == (run["exit_code"] or CODES[status])
    assert run["verdict"] == ("failed" if run["exit_code"] else status)


def test_a_history_cannot_be_judged_without_a_model_call(world):
    done = world.run("--at 0:outage --contract valid_history", *world.script("read()"))
    assert (done.returncode, "[inconclusive] valid_history" in done.stderr) == (3, True)


def test_a_crash_is_an_unhandled_error(world):
    done = world.run("--at 0:outage --contract no_unhandled_error", *world.script("read()['a']"))
    assert "[failed] no_unhandled_error" in done.stderr
