"""JUnit XML. What could not be judged is an error, because CI systems show a skip as green."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agentic_chaos.export.overview import Overview
from agentic_chaos.export.schema import Finding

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


def render_junit(overview: Overview) -> str:
    cases = list(_cases(overview))
    # The verdict is a case of its own unless another already shows it.
    result = _RESULTS[overview.verdict]
    if not any(case.result == result for case in cases) or overview.repeats:
        cases.append(_Case("verdict", overview.subject, result, overview.reason))
    tally = Counter(case.result for case in cases)
    totals = {
        "tests": str(len(cases)),
        "failures": str(tally["failure"]),
        "errors": str(tally["error"]),
        "time": f"{overview.seconds:.3f}",
    }
    root = Element("testsuites", totals, name="agentic-chaos")
    skipped = str(tally["skipped"])
    suite = SubElement(root, "testsuite", totals, name=overview.subject, skipped=skipped)
    for case in cases:
        classname = f"agentic-chaos.{case.group}"
        element = SubElement(suite, "testcase", classname=classname, name=case.name)
        if case.result:
            SubElement(element, case.result, message=case.message).text = case.text or case.message
    indent(root)
    body = tostring(root, encoding="unicode").translate(_NOT_XML)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}\n'


def _cases(overview: Overview) -> Iterator[_Case]:
    for finding in overview.findings:
        excuse = overview.excuse(finding)
        yield _Case(
            "findings",
            f"{finding.title} [{finding.schedule}]" if finding.schedule else finding.title,
            "skipped" if excuse else "failure",
            f"({excuse}) {finding.detail}" if excuse else finding.detail,
            _explanation(finding),
        )
    for each in overview.contracts:
        within_pass_rate = overview.verdict == "passed" and each.status != "passed"
        result = "skipped" if within_pass_rate else _RESULTS[each.status]
        yield _Case("contracts", each.contract, result, each.message)
    for doubt in overview.doubts:
        result = "skipped" if doubt.accepted else "error"
        yield _Case("trials", doubt.schedule, result, f"Inconclusive: {doubt.reason}")
    for trial in overview.trials:
        if trial.outcome in ("right", "stopped"):
            yield _Case("trials", trial.schedule)


def _explanation(finding: Finding) -> str:
    fields = {
        "Severity": finding.severity,
        "Result": finding.detail,
        "Also by": "  ".join(finding.also),
        "Fix": finding.advice,
        "Replay": finding.replay,
    }
    return "\n".join(f"{name}: {value}" for name, value in fields.items() if value)
