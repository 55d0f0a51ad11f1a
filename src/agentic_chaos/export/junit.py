"""JUnit XML. What could not be judged is an error, because CI systems show a skip as green."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agentic_chaos.export.overview import Overview
from agentic_chaos.export.schema import Finding, SourceLine

_RESULTS = {"passed": "", "failed": "failure", "inconclusive": "error"}
# The only characters that are printable, yet not allowed in XML.
_NOT_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


class _Case(NamedTuple):
    group: str
    name: str
    result: str = ""
    """"failure", "error" or "skipped"; empty for a pass."""
    message: str = ""
    text: str = ""
    test: str = ""


def render_junit(overview: Overview) -> str:
    cases = list(_cases(overview))
    # The verdict is a case of its own unless another already shows it.
    shown = _RESULTS[overview.verdict]
    if not any(case.result == shown for case in cases) or overview.repeats:
        cases.append(_Case("verdict", overview.subject, shown, overview.reason))
    root = Element(
        "testsuites", _totals(cases), name="agentic-chaos", time=f"{overview.seconds:.3f}"
    )
    tests = dict.fromkeys(case.test for case in cases)
    for test in tests:
        own = [case for case in cases if case.test == test]
        skipped = str(sum(case.result == "skipped" for case in own))
        timed = {"time": root.attrib["time"]} if len(tests) == 1 else {}
        name = test or overview.subject
        suite = SubElement(root, "testsuite", _totals(own) | timed, name=name, skipped=skipped)
        if overview.started:
            suite.set("timestamp", f"{overview.started:%Y-%m-%dT%H:%M:%S}")
        if overview.covered:
            properties = SubElement(suite, "properties")
            for heading, text in overview.covered:
                SubElement(properties, "property", name=heading, value=text)
        for case in own:
            classname = f"{test or 'agentic-chaos'}.{case.group}"
            element = SubElement(suite, "testcase", classname=classname, name=case.name)
            if case.result:
                result = SubElement(element, case.result, message=case.message)
                result.text = case.text or case.message
    indent(root)
    body = tostring(root, encoding="unicode").translate(_NOT_XML)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _totals(cases: list[_Case]) -> dict[str, str]:
    tally = Counter(case.result for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(tally["failure"]),
        "errors": str(tally["error"]),
    }


def _cases(overview: Overview) -> Iterator[_Case]:
    for finding in overview.findings:
        excuse = overview.excuse(finding)
        yield _Case(
            "findings",
            f"{finding.title} [{finding.schedule}]" if finding.schedule else finding.title,
            "skipped" if excuse else "failure",
            f"({excuse}) {finding.detail}" if excuse else finding.detail,
            _explanation(finding),
            finding.test or "",
        )
    for each in overview.contracts:
        within_pass_rate = overview.verdict == "passed" and each.status != "passed"
        result = "skipped" if within_pass_rate else _RESULTS[each.status]
        yield _Case("contracts", each.contract, result, each.message)
    for doubt in overview.doubts:
        result = "skipped" if doubt.accepted else "error"
        test = doubt.schedule.rpartition("/")[0] if doubt.is_trial else doubt.schedule
        yield _Case("trials", doubt.schedule, result, f"Inconclusive: {doubt.reason}", test=test)
    for trial in overview.trials:
        if trial.outcome in ("right", "stopped"):
            yield _Case("trials", trial.schedule, test=trial.schedule.rpartition("/")[0])


def _explanation(finding: Finding) -> str:
    fields = {
        "Severity": finding.severity,
        "Result": finding.detail,
        "Called from": "".join(map(_source, finding.frames)),
        "See also": "".join(map(_source, finding.lines)),
        "Also by": "  ".join(finding.also),
        "Fix": finding.advice,
        "Replay": finding.replay,
    }
    return "\n".join(f"{name}: {value}" for name, value in fields.items() if value)


def _source(line: SourceLine) -> str:
    return f"\n  {line.where}  {line.code}" + (f"  ({line.note})" if line.note else "")
