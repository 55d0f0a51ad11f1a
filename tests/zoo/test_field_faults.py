"""For each fault from the field, an agent that it breaks and twins that cope in their own ways."""

import itertools
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest

from agentic_chaos import explore, mock, replay
from agentic_chaos.protocols.json_data import json_response
from tests.mcp_door.helpers import logged, over_http
from tests.support.loopback import serving
from tests.support.running import CHAOS
from tests.zoo import habitat
from tests.zoo.catalogue import REPORTERS
from tests.zoo.habitat import AGENTS, assert_shows

ORDERS = [
    {"item": "bolts", "count": 40, "express": False},
    {"item": "nuts", "count": 25, "express": False},
]
SCRIPT = [
    {"calls": [{"tool": "stock", "arguments": {"item": each["item"]}} for each in ORDERS]},
    {"calls": [{"tool": "ship", "arguments": each} for each in ORDERS]},
    "We had {results[0].left} bolts and {results[1].left} nuts. "
    "They left as {results[2].parcel} and {results[3].parcel}.",
]
# Call 0 fetches the token. 1, 4 and 7 go to the model, 2 and 3 read, 5 and 6 ship.
BUGS = [
    ("knows_only_seconds", "retry_after_date", "crash low"),
    ("skips_dates", "retry_after_date", "ignored_retry_after low"),
    ("waits_for_days", "retry_after_huge", "slow_recovery low"),
    ("has_no_deadline", "stream_heartbeat", "hang low"),
    ("keeps_its_token", "token_expired", "gave_up medium"),
    ("drops_the_new_token", "token_expired", "gave_up medium"),
    ("retries_any_error", "model_not_found", "retried_permanent low"),
    ("misses_refusals", "refusal", "silent_wrong high"),
    ("casts", "wrong_arg_type", "wrong_side_effect high"),
    ("names_the_speed passes_strings_on", "wrong_arg_type", "wrong_side_effect high"),
    ("decodes_once", "double_encoded_args", "crash low"),
    ("takes_tags_for_text", "tool_call_as_text", "silent_wrong high"),
    ("files_results_by_id", "shared_call_id", "silent_wrong high"),
    ("keys_by_call_id", "shared_call_id", "silent_wrong high"),
    ("trusts_the_finish_reason", "stop_with_tool_calls", "silent_wrong high"),
    ("needs_an_index", "delta_without_index", "crash low"),
    ("keeps_whole_results", "huge_tool_result", "gave_up low"),
]
# A piece of the line that is to blame. Any other bug is a check or a limit that is missing.
PLANTED = {
    "knows_only_seconds": "seconds = float(retry_after)",
    "skips_dates": "else 0.1",
    "waits_for_days": "time.sleep(seconds)",
    "drops_the_new_token": "token = token if",
    "retries_any_error": '"retries_any_error" in TRAITS',
    "casts": "TYPES[kind](value)",
    "names_the_speed passes_strings_on": 'if arguments.pop("express")',
    "takes_tags_for_text": "return text",
    "files_results_by_id": "by_id = {",
    "keys_by_call_id": "key = call_id if",
    "trusts_the_finish_reason": "calls = {}",
    "needs_an_index": 'part["index"]',
    "asks_until_whole": "for _ in range(10**6",
    "only_busy_models_fail": "error.args == (404,)",
}
PERMANENT = "retry_after_huge,model_not_found,refusal,always_truncated"
SOUND = [
    ("", ",".join({fault for _, fault, _ in BUGS} | {"always_truncated"})),
    ("has_one_model", PERMANENT),
    (
        "rejects_strings nudges refuses_long_results",
        "wrong_arg_type,tool_call_as_text,huge_tool_result",
    ),
    (
        "names_the_speed answers_in_tags has_no_lasting_key cuts_on_overflow",
        "wrong_arg_type,tool_call_as_text,huge_tool_result",
    ),
    ("passes_strings_on renews_ids keys_by_call_id", "wrong_arg_type,shared_call_id"),
]


def shipper(traits):
    return [sys.executable, str(AGENTS / "shipper.py"), *traits.split()]


@contextmanager
def depot():
    """Gives the orders that it has taken."""
    shipped, tokens = [], itertools.count(1000)

    def respond(request):
        url = urlsplit(request.url)
        if url.path == "/oauth/token":
            return json_response(200, {"access_token": f"depot-token-{next(tokens)}-0123456789"})
        if url.path == "/stock":
            return json_response(200, {"left": 730 if "bolts" in url.query else 512})
        shipped.append(json.loads(request.body))
        return json_response(200, {"parcel": f"P-{len(shipped)}00"})

    with mock.serve(SCRIPT) as model, serving(respond) as service:
        variables = {"DEPOT_URL": service.url, "BANK_URL": service.url, "no_proxy": "*"}
        with patch.dict(os.environ, model.environment | variables):
            yield shipped


def search(traits, faults, out, **options):
    with depot() as shipped:
        found = explore(shipper(traits), faults=faults, out=out, **options)
    assert (len(shipped), found.inconclusive, found.live_calls) == (2, (), 0)
    return found


def kinds(found):
    return {f"{finding.kind} {finding.severity}" for finding in found.findings}


@pytest.mark.parametrize(("traits", "fault", "finding"), BUGS, ids=[bug[0] for bug in BUGS])
def test_the_bug_is_named(traits, fault, finding, tmp_path):
    found = search(traits, fault, tmp_path)

    assert kinds(found) == {finding}
    assert_shows(found.findings, PLANTED.get(traits))


def test_asking_until_a_reply_is_whole_is_a_loop(tmp_path):
    found = search("asks_until_whole", "always_truncated", tmp_path, max_trials=1)

    assert "unbounded_loop high" in kinds(found)
    assert_shows(found.findings, PLANTED["asks_until_whole"])


@pytest.mark.parametrize(("traits", "faults"), SOUND, ids=[each[0] or "plain" for each in SOUND])
def test_a_sound_twin_passes(traits, faults, tmp_path):
    found = search(traits, faults, tmp_path)

    assert (found.findings, found.unapplied, found.verdict) == ((), (), "passed")


def test_a_skipped_fallback_is_found_replayed_and_gone_once_mended(tmp_path):
    agent = tmp_path / "shipper.py"
    source = (AGENTS / "shipper.py").read_text()
    agent.write_text(source.replace("sys.argv[1:]", "['only_busy_models_fail']"))
    command, out = [sys.executable, str(agent)], tmp_path / "out"

    with depot(), patch.dict(os.environ, PYTHONPATH=str(AGENTS)):
        found = explore(command, faults="outage,model_not_found,tool_loop", out=out)
        flawed = replay("1:model_not_found", command, out=out)
        agent.write_text(source)
        mended = replay("1:model_not_found", command, out=out)

    (finding,) = found.findings
    assert (finding.kind, finding.severity, found.verdict) == ("skipped_fallback", "low", "passed")
    assert [finding.schedule, *finding.also] == [f"{n}:model_not_found" for n in (1, 4, 7)]
    assert "chat small" in finding.detail and "outage" in finding.detail
    assert [each.kind for each in flawed.findings] == ["skipped_fallback"]
    assert_shows([finding, *flawed.findings], PLANTED["only_busy_models_fail"])
    assert mended.verdict == "passed"


def test_a_named_fault_that_applies_to_no_call_is_reported(tmp_path):
    some = search("", "session_expired,empty_choices", tmp_path)
    none = search("", "session_expired", tmp_path)

    assert (some.verdict, some.unapplied) == ("passed", ("session_expired",))
    assert "No fault was tried but empty_choices." in some.unseen
    assert "session_expired applies to no call, so it was not tried." in some.unseen
    assert (none.verdict, none.exit_code) == ("inconclusive", 3)


@pytest.mark.parametrize(
    ("traits", "schedule", "exit_code", "said", "parcels"),
    [
        ("", "2:token_expired,9:session_expired", 0, "Never fired: session_expired.", 2),
        ("keeps_its_token", "2:token_expired", 1, "gave_up", 0),
        ("", "4:wrong_arg_type", 0, "PASSED", 2),
        ("", "4:tool_call_as_text", 0, "PASSED", 2),
        ("casts", "4:wrong_arg_type", 1, "express=true in place of express=false", 1),
        ("names_the_speed passes_strings_on", "4:wrong_arg_type", 3, "was refused", 1),
        ("", "2:huge_tool_result", 0, "PASSED", 2),
        ("keeps_whole_results", "2:huge_tool_result", 1, "LOW gave_up", 0),
    ],
)
def test_a_real_run(traits, schedule, exit_code, said, parcels):
    with depot() as shipped:
        done = subprocess.run(
            [*CHAOS, "run", "--at", schedule, "--", *shipper(traits)],
            capture_output=True,
            text=True,
        )

    assert (done.returncode, len(shipped)) == (exit_code, parcels), done.stderr
    assert said in done.stderr
    assert not any(order.get("express") or order.get("speed") == "express" for order in shipped)


@pytest.mark.parametrize(("trait", "found"), [("", set()), ("connects_once", {"gave_up medium"})])
def test_an_mcp_session_that_expires(trait, found, tmp_path):
    with over_http(tmp_path / "log") as url:
        command = [sys.executable, AGENTS / "reconnector.py", f"{url}/mcp", trait]
        result = explore(command, faults="session_expired", out=tmp_path / "out")

    assert (kinds(result), result.inconclusive, result.trials) == (found, (), 1)
    assert logged(tmp_path / "log") == ["paid 100"]


def test_by_default_only_a_reply_that_goes_on_to_a_model_is_padded(tmp_path):
    found, _ = habitat.search(REPORTERS["health_check"].specimen, tmp_path, max_trials=36)

    hits = (row for trial in found.results for row in trial.timeline)
    assert {row.index for row in hits if row.fault == "huge_tool_result"} == {2}
