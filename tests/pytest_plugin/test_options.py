"""Turning the plugin on and off, and what it leaves behind."""

import json
from hashlib import sha256

import pytest

from agentic_chaos.contracts import load_report

SUITE = """
import os, pytest
from agentic_chaos import chaos_call

@pytest.mark.parametrize("city", ["a b", "a/b", pytest.param("x", id="x" * 200)])
@pytest.mark.chaos("silent_degradation", baseline=True, contracts=["max_retries:0"])
def test_judged(city): chaos_call(str, city)

@pytest.mark.chaos("auth_error", must_recover=True)
def test_fails():
    try:
        chaos_call(str)
    finally:
        raise ValueError(f"\\x1b[31m {os.environ['SERVICE_TOKEN']}")

@pytest.mark.chaos("silent_degradation")
def test_plain(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    chaos_call(str, "text")
"""
SECRET = "canary-0123456789"


def stem(readable, test):
    nodeid = f"test_suite.py::{test}"
    return f"test_suite.py_{readable}-{sha256(nodeid.encode()).hexdigest()[:12]}"


def test_off_it_does_nothing_and_loads_next_to_nothing(run):
    suite = """
import sys, pytest

@pytest.mark.chaos("not even a fault", must_recover=True)
def test_inert(chaos):
    assert (chaos.enabled, chaos.active, chaos.session, chaos.report) == (False, False, None, None)
    chaos.record_cost(1)
    chaos.record_usage(
        input_tokens=1, output_tokens=1, input_usd_per_million=1, output_usd_per_million=1
    )
    assert chaos.attach_topology(sys) is sys
    ours = {name.partition(".")[2] for name in sys.modules if name.startswith("agentic_chaos.")}
    ours -= {"support", "support.lazy", "support.single_copy", "support.version"}
    assert ours == {"pytest_plugin", "pytest_plugin.fixture"}
"""
    result = run(suite, "--strict-markers")
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*chaos test(s)*")
    result.stdout.no_fnmatch_line("*markers enabled*")


def test_it_can_be_removed(run):
    result = run("", "-p", "no:agentic_chaos", "--chaos")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*unrecognized arguments: --chaos*"])


@pytest.mark.parametrize("how", ["ini", "options under xdist"])
def test_reports_and_summary(run, pytester, monkeypatch, how):
    monkeypatch.setenv("SERVICE_TOKEN", SECRET)
    folder = pytester.mkdir("out")
    plain, spaced = stem("test_plain", "test_plain"), stem("test_judged_a_b", "test_judged[a b]")
    (folder / f"{plain}.contracts.json").write_text('{"passed": true}')
    if how == "ini":
        pytester.makeini("[pytest]\nchaos = true\nchaos_report_dir = out")
        result = run(SUITE)
    else:
        result = run(SUITE, "--chaos", "--chaos-report-dir=out", "-n", "2")

    result.assert_outcomes(passed=4, failed=1)
    result.stdout.fnmatch_lines(
        [
            "5 chaos test(s), 5 fault event(s), 3/4 passed their contracts",
            r"*::test_fails: ?failed? recovered_after_failure: ValueError *\x1b?31m ?redacted?*",
        ]
    )
    files = {path.name: path.read_text() for path in folder.iterdir()}
    assert len(files) == (3 * 3 + 2 + 1) + (5 + 1)  # JSON, then pages and their index
    assert max(map(len, files)) == 120 + len("-123456789012.contracts.json")
    assert {name.removeprefix(plain) for name in files if plain in name} == {".chaos.json", ".html"}
    assert not any(SECRET in text for text in files.values())
    report = load_report(folder / f"{spaced}.chaos.json")
    baseline = load_report(folder / f"{spaced}.baseline.json")
    assert (report.dry_run, baseline.dry_run) == (False, True)
    verdicts = json.loads(files[f"{spaced}.contracts.json"])
    assert [result["status"] for result in verdicts.pop("results")] == ["passed"]
    assert verdicts == {
        "nodeid": "test_suite.py::test_judged[a b]",
        "report_name": "test_suite.py::test_judged[a b]",
        "report_id": report.id,
        "baseline_report_id": baseline.id,
        "passed": True,
    }


def test_a_bad_report_folder_is_refused_at_the_start(run):
    result = run(SUITE, "--chaos", "--chaos-report-dir", "test_suite.py")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--chaos-report-dir*is not a writable folder*"])


def test_a_bad_command_line_contract_is_blamed(run):
    result = run(SUITE, "--chaos", "--chaos-contract", "nope")
    result.assert_outcomes(failed=5)
    assert "Unknown contract 'nope'" in result.failed["test_plain"]
    assert "--chaos-contract" in result.failed["test_plain"]
