from xml.etree import ElementTree

import pytest


@pytest.fixture
def run(pytester, monkeypatch):
    """Runs a suite in a real pytest process. `.failed` maps each failed test to its report."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)

    def run(source, *options):
        pytester.makepyfile(test_suite=source)
        quiet = ("-p", "no:hypothesispytest", "-o", "asyncio_default_fixture_loop_scope=function")
        result = pytester.runpytest_subprocess(*quiet, "--junitxml=junit.xml", *options)
        junit = pytester.path / "junit.xml"
        cases = ElementTree.parse(junit).iter("testcase") if junit.exists() else ()
        result.failed = {
            case.get("name"): problem.text
            for case in cases
            for problem in case
            if problem.tag in ("failure", "error")
        }
        return result

    return run
