import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import reports
from tests.support.explorations import exploration, finding, row, trial

EVERY_FILE = ("--html", "r.html", "--junit", "r.xml", "--markdown", "r.md", "--aios", "r.json")
CRASH = finding("crash", "medium", "0:stall", also=["1:stall"])
SEARCH = exploration(
    "failed",
    [
        trial("0:stall", "failed", "crash", timeline=[row(0, fault="stall", got="timed out")]),
        trial("0:latency", timeline=[row(0, fault="latency")]),
        trial("0:auth_error", "stopped"),
        trial("2:outage", "inconclusive"),
    ],
    findings=[CRASH],
    inconclusive=[{"schedule": "2:outage", "reason": "No live call was left."}],
)
FIRED = {"chaos_events": [reports.event("pay")]}


def junit(report, document, *options):
    """Each case's name and result, once the totals have been checked against them."""
    assert report(document, "--junit", "r.xml", *options).exit_code == 0
    suite = ElementTree.parse("r.xml").find("testsuite")
    cases = [(case.get("name"), case[0].tag if len(case) else "passed") for case in suite]
    results = [result for _, result in cases]
    totals = [int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped")]
    assert totals == [len(cases), *map(results.count, ("failure", "error", "skipped"))]
    return cases


def contract(status):
    return {"contract": "max_retries(2)", "status": status, "message": "3 retries"}


def test_the_summary_is_printed_when_nothing_else_is_asked_for(report):
    result = report(SEARCH)
    assert result.exit_code == 0
    assert result.stdout.startswith("## Failed: `python agent.py`\n")
    assert "### Medium: `crash` at `agent.py:7`\n\n- Injected: `0:stall`\n" in result.stdout
    assert "```sh\nagentic-chaos replay 0:stall -- python agent.py\n```" in result.stdout
    assert "- `2:outage`: No live call was left." in result.stdout
    assert report(SEARCH, "--markdown", "r.md").stdout == ""
    assert Path("r.md").read_text(encoding="utf-8") == result.stdout


def test_the_summary_fits_in_a_github_job_summary(report):
    wordy = finding("crash", "medium", "0:stall", detail="𝄞" * 9000, replay="𝄞" * 8000)
    summary = report(exploration("failed", findings=[wordy] * 500)).stdout_bytes
    assert 900_000 < len(summary) < 2**20
    assert summary.endswith(b"The HTML report has the rest.\n\n")


def test_junit_has_a_case_for_each_finding_doubt_and_survived_trial(report):
    assert junit(report, SEARCH) == [
        ("crash at agent.py:7 [0:stall]", "failure"),
        ("2:outage", "error"),
        ("0:latency", "passed"),
        ("0:auth_error", "passed"),
    ]
    assert f"Replay: {CRASH['replay']}" in ElementTree.parse("r.xml").find(".//failure").text


def test_junit_does_not_fail_what_the_verdict_let_pass(report):
    excused = [CRASH | {"accepted": True}, finding("slow_recovery", "low", "1:stall")]
    doubts = [{"schedule": "2:outage", "reason": "Unknown.", "accepted": True}]
    cases = junit(report, exploration("passed", findings=excused, inconclusive=doubts))
    assert [result for _, result in cases] == ["skipped", "skipped", "skipped", "passed"]


@pytest.mark.parametrize("results", [[], [trial("0:latency")]], ids=["no start", "interrupted"])
def test_an_inconclusive_search_is_never_a_pass(report, results):
    assert ("python agent.py", "error") in junit(report, exploration("inconclusive", results))


@pytest.mark.parametrize(
    ("fields", "verdict", "result"),
    [
        ({}, "Inconclusive", "error"),
        (FIRED, "Inconclusive", "error"),
        ({"contracts": [contract("passed")]}, "Inconclusive", "error"),
        (FIRED | {"contracts": [contract("inconclusive")]}, "Inconclusive", "error"),
        (FIRED | {"contracts": [contract("passed")]}, "Passed", "passed"),
        (FIRED | {"contracts": [contract("failed")]}, "Failed", "failure"),
        (FIRED | {"aborted": True}, "Failed", "failure"),
        ({"unhandled_error": {"type": "KeyError", "message": "id"}}, "Failed", "failure"),
        ({"run": {"verdict": "passed"}}, "Passed", "passed"),
        ({"run": {"verdict": "inconclusive"}}, "Inconclusive", "error"),
        ({"run": {"verdict": "passed", "contracts": [contract("failed")]}}, "Failed", "failure"),
    ],
)
def test_a_saved_report_passes_only_on_evidence(report, fields, verdict, result):
    document = reports.report(reports.hit("pay"), reports.ok("pay", 1), **fields)
    assert report(document).stdout.startswith(f"## {verdict}: ")
    assert junit(report, document)[-1][1] == result


def test_a_pass_rate_that_was_met_outweighs_the_trials_that_failed(report):
    trials = {"ran": 100, "passed": 99, "failed": 1, "min_pass_rate": 0.9}
    run = {"verdict": "passed", "findings": [CRASH], "contracts": [contract("failed")]}
    cases = junit(report, reports.report(run=run | {"trials": trials}))
    assert [result for _, result in cases] == ["skipped", "skipped", "passed"]


def test_contract_verdicts_must_be_of_the_same_report(report):
    document, options = reports.report(**FIRED), ("--contracts", "c.json")
    Path("c.json").write_text(json.dumps({"report_id": "r", "results": [contract("failed")]}))
    assert junit(report, document, *options) == [("max_retries(2)", "failure")]
    other = report(document | {"id": "other"}, *options)
    assert other.exit_code == 2
    assert "c.json judges another report than result.json" in other.stderr


def test_a_search_becomes_one_aios_run(report):
    report(SEARCH, "--aios", "r.json")
    evidence = [each["attributes"] for each in json.loads(Path("r.json").read_text())["evidence"]]
    assert [(e["fault_type"], e["outcome"], e["detail"]["trial_outcome"]) for e in evidence] == [
        ("stall", "errored", "failed"),
        ("latency", "delayed", "right"),
    ]


def test_old_reports_and_files_as_editors_save_them_are_read(report):
    assert report(reports.old_report(**FIRED), *EVERY_FILE).exit_code == 0
    resaved = b"\xef\xbb\xbf" + json.dumps(SEARCH, indent=1).replace("\n", "\r\n").encode()
    assert report(resaved).stdout == report(SEARCH).stdout != ""


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (b"", "is empty"),
        (json.dumps(SEARCH).encode()[:-40], "is cut short"),
        (b"\xff\xfe{\x00", "is not UTF-8"),
        ([SEARCH], "is neither"),
        ({"name": "a package"}, "is neither"),
        (SEARCH | {"format": 2}, "has format 2"),
        (reports.report(format=2), "has format 2"),
        (SEARCH | {"verdict": "fine"}, "is damaged (verdict: "),
        (SEARCH | {"seconds": float("nan")}, "is damaged (seconds: "),
        (SEARCH | {"results": [trial("so\n\ud800on")]}, "is damaged (results.0.schedule: "),
        (reports.report(run={"verdict": "passed", "timeline": [3]}), "is damaged (run.timeline.0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_and_replaces_nothing(report, document, cause):
    Path("r.html").write_text("earlier")
    result = report(document, "--html", "r.html")
    assert result.exit_code == 2
    (line,) = result.stderr.splitlines()
    assert f"result.json {cause}" in line
    assert Path("r.html").read_text() == "earlier"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--html", "./result.json"], "also uses it"),
        (["--junit", "r.xml", "--html", "r.xml"], "also uses it"),
        (["--html", "r.xml", "--junit", "."], "it is a folder"),
    ],
)
def test_bad_outputs_are_refused_before_any_is_written(report, options, cause):
    result = report(SEARCH, *options)
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert json.loads(Path("result.json").read_text()) == SEARCH
    assert not Path("r.xml").exists()


def places(value):
    for key in range(len(value)) if isinstance(value, list) else list(value):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


RUN = {"verdict": "failed", "seed": 1, "findings": [CRASH], "timeline": [row(0, before="a")]}
ODD = [None, True, -1, 10**30, 1e300, "", "\ud800", "²", "9999-12-31T23:59:59-23:00", [], {}, [[]]]


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=[*HealthCheck])
@given(st.data())
def test_no_damage_brings_a_traceback(report, data):
    saved = reports.report(reports.hit("pay", duration_s=1.0), **FIRED)
    sound = data.draw(st.sampled_from([SEARCH, saved, saved | {"run": RUN}]))
    document = json.loads(json.dumps(sound))
    holder, key = data.draw(st.sampled_from(list(places(document))))
    holder[key] = data.draw(st.sampled_from(ODD))
    result = report(document, *EVERY_FILE)
    lines = result.stderr.splitlines()
    assert (result.exit_code, len(lines)) in [(0, 4), (2, 1)]
