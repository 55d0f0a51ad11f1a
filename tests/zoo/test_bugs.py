"""Each planted bug is named. An SDK is slow to import, so most are planted in the urllib agent."""

import shutil

import pytest

from agentic_chaos.verdict.judge import RULES
from tests.zoo.catalogue import BUGS, PLANTED, PORTED, with_bug
from tests.zoo.habitat import PAYMENT, Specimen, assert_shows, search

NEED_THEIR_SDK = {"keeps_partial_text", "trusts_partial_arguments", "default_timeout"}
LEFT_TO_THE_BENCHMARK = {
    "trusts_stream_end",
    "trusts_the_sdks_parser",
    "times_only_the_opening",
    "nested_retries",
}
TESTED = [name for name in BUGS if name not in LEFT_TO_THE_BENCHMARK]
READS_UNGUARDED = """
import json, os, urllib.request
print(json.load(urllib.request.urlopen(os.environ["BANK_URL"] + "/balance?account=A1")))
"""


def test_the_bugs_cover_every_kind():
    # tests/interruptions and test_field_faults.py have these.
    kinds = {rule.kind for rule in RULES} - {"cannot_resume", "skipped_fallback"}
    assert {BUGS[name].kind for name in TESTED} == kinds


@pytest.mark.parametrize("name", TESTED)
def test_the_bug_is_named(name, tmp_path):
    bug = BUGS[name]
    specimen = with_bug(name, None if name in NEED_THEIR_SDK else "urllib")

    found, ledger = search(specimen, tmp_path, faults=bug.faults, depth=bug.depth)

    named = [finding for finding in found.findings if finding.kind == bug.kind]
    assert named, found.findings or found.reason
    assert all(finding.confirmed and finding.where for finding in named)
    assert {finding.schedule.count(":") for finding in named} == {bug.depth}
    assert_shows(named, PLANTED.get(name, [None])[0])
    assert not found.inconclusive
    assert ledger == [PAYMENT]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
@pytest.mark.parametrize(
    "name",
    [
        name if name == "skips_unknown" else pytest.param(name, marks=pytest.mark.frameworks)
        for name in PORTED
        if name in PLANTED
    ],
)
def test_the_planted_line_is_shown_in_node(name, tmp_path):
    bug = BUGS[name]

    found, _ = search(with_bug(name, "fetch", node=True), tmp_path, faults=bug.faults)

    assert_shows([each for each in found.findings if each.kind == bug.kind], PLANTED[name][1])


def test_findings_do_not_depend_on_forks_clocks_jobs_or_luck(tmp_path):
    def findings(**options):
        faults = "timeout_after_commit,truncated_json,duplicate_tool_call"
        found, _ = search(with_bug("no_key"), tmp_path, timeout=1, faults=faults, **options)
        told = [
            (f.kind, f.schedule, f.also, f.where, f.detail, f.frames, f.lines)
            for f in found.findings
        ]
        return told, found.inconclusive

    reference = findings(no_fork=True, real_time=True)

    assert [finding[1:3] for finding in reference[0]] == [
        ("3:timeout_after_commit", ["3:truncated_json", "2:duplicate_tool_call"])
    ]
    assert [findings(jobs=jobs) for jobs in (1, 2, 2)] == [reference] * 3


def test_one_line_that_crashes_under_faults_of_two_classes_is_one_finding(tmp_path):
    agent = tmp_path / "agent.py"
    agent.write_text(READS_UNGUARDED)

    found, _ = search(Specimen(str(agent)), tmp_path, faults="server_error,html_body")

    told = [(finding.kind, finding.schedule, finding.also) for finding in found.findings]
    assert told == [("crash", "0:server_error", ["0:html_body"])]


def test_advice_after_a_failed_tool_is_not_about_stop_reasons(tmp_path):
    found, _ = search(with_bug("hides_failed_payment"), tmp_path, faults="auth_error")

    (finding,) = found.findings
    assert "keeps failing, exit non-zero" in finding.advice
