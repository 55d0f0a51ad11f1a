import json
import pickle
import subprocess
import sys

import pytest

from agentic_chaos import (
    ContractViolationError,
    MaxRetries,
    NoUnhandledError,
    assert_contracts,
    chaos_call,
    chaos_session,
    check_contracts,
)
from agentic_chaos.contracts import load_report
from agentic_chaos.support.errors import UsageError
from tests.support.reports import error, ok, old_report, report


def test_a_session_is_judged_outside_pytest():
    escaped = None
    with chaos_session(["rate_limit_storm"]) as session:
        try:
            chaos_call(str, step_name="llm")
        except Exception as exc:
            escaped = exc
    with pytest.raises(ContractViolationError) as caught:
        assert_contracts(
            session.to_report("weather", error=escaped), [NoUnhandledError(), MaxRetries(3)]
        )
    heading, first, second = str(caught.value).splitlines()
    assert heading == "1/2 chaos contracts passed for 'weather'"
    assert first.startswith("  [failed] no_unhandled_error: unhandled RateLimitStormError: ")
    assert first.endswith("(injected by rate_limit_storm)")
    assert second.startswith("  [passed] max_retries: ")
    assert isinstance(caught.value, AssertionError)
    assert pickle.loads(pickle.dumps(caught.value)).contract_report == caught.value.contract_report


def test_the_verdicts_as_json():
    verdicts = assert_contracts(report(), [NoUnhandledError()], baseline=report(id="base"))
    assert verdicts.as_json() == {
        "report_id": "r",
        "report_name": "run",
        "baseline_report_id": "base",
        "passed": True,
        "results": [verdicts.results[0].as_json()],
    }


def test_inconclusive_never_passes():
    verdicts = check_contracts(old_report(), ["completes_within:5", "max_retries:1"])
    assert not verdicts.passed
    assert [result.status for result in verdicts.failures] == ["inconclusive"]
    with pytest.raises(ContractViolationError):
        verdicts.raise_for_failures()


@pytest.mark.parametrize("contracts", ["max_retries:0", ["max_retries:0"], MaxRetries(0)])
def test_contracts_may_be_specs_and_need_no_list(contracts):
    (result,) = check_contracts(report(error("a"), ok("a")), contracts).results
    assert result.status == "failed"


def test_a_contract_class_is_not_an_instance():
    with pytest.raises(TypeError, match="Contract instances"):
        check_contracts(report(), [NoUnhandledError])


def test_a_report_loads_from_itself_a_dict_or_a_path(tmp_path):
    loaded = load_report(report(ok("é")))
    assert load_report(loaded) is loaded
    path = tmp_path / "as saved on windows.json"
    text = json.dumps(report(ok("é")), indent=1, ensure_ascii=False)
    path.write_text(f"\n{text}\n\n", encoding="utf-8-sig", newline="\r\n")
    assert load_report(path) == load_report(str(path)) == loaded


def test_saving_an_old_report_adds_no_evidence(tmp_path):
    old = load_report(old_report())
    old.save(tmp_path / "again.json")
    for again in (tmp_path / "again.json", old.model_dump(), json.loads(old.model_dump_json())):
        verdicts = check_contracts(again, ["no_unhandled_error", "max_retries:1"])
        assert [result.status for result in verdicts.results] == ["inconclusive"] * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (json.dumps(report()).encode()[:40], "cut short"),
        (b"[]", "not a chaos report: it is not a JSON object"),
        (b'{"format": 1, "verdict": "passed"}', "not a chaos report (name: Field required"),
        (json.dumps(report(calls=7)).encode(), "calls: Input should be a valid list"),
        (json.dumps(report(format=2)).encode(), "has format 2"),
        (b"\xff\xfe{\x00", "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "bad.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UsageError) as caught:
        load_report(path)
    assert str(path) in str(caught.value)
    assert cause in str(caught.value)


def test_importing_contracts_does_not_load_pydantic():
    code = "import sys, agentic_chaos.contracts; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
