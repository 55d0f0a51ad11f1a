import pytest

SUITE = """
import pytest
from agentic_chaos import ToolCallFailureFault, chaos_call

chaos = pytest.mark.chaos(ToolCallFailureFault())

def survive():
    with pytest.raises(Exception):
        chaos_call(lambda: 1, step_name="lookup")

@pytest.fixture
def leaky():
    yield
    raise OSError

@chaos
@pytest.mark.parametrize("name", ["<img src=x>#?%41"])
def test_survives(name): survive()

@chaos
def test_dies(): chaos_call(lambda: 1)

@chaos
def test_calls_nothing(): pass

@chaos
def test_leaks(leaky): survive()

@pytest.mark.chaos("no_such_fault")
def test_never_starts(): pass

@chaos
@pytest.mark.xfail(reason="no retry yet")
def test_known(): chaos_call(lambda: 1)

@chaos
@pytest.mark.xfail
def test_mended(): survive()

@chaos
@pytest.mark.xfail(strict=True)
def test_strictly_mended(): survive()

@chaos
@pytest.mark.skip
def test_skipped(): pass

def test_unmarked(): assert False
"""


@pytest.mark.parametrize("options", [(), ("-n", "2")], ids=["alone", "xdist"])
def test_the_index_links_every_chaos_test_worst_first(pytester, visit, monkeypatch, options):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    pytester.makepyfile(test_suite=SUITE)
    plugins = ("-p", "no:hypothesispytest", "-p", "no:asyncio")
    pytester.runpytest_subprocess(*plugins, "--chaos", "--chaos-report-dir=out", *options)

    page = visit(pytester.path / "out/index.html")
    verdicts, tests = (page.locator(f"td {tag}").all_text_contents() for tag in (".badge", "code"))
    assert list(zip(verdicts, (test.split("::")[1] for test in tests), strict=True)) == [
        ("failed", "test_dies"),
        ("failed", "test_leaks"),
        ("failed", "test_never_starts"),
        ("failed", "test_strictly_mended"),
        ("inconclusive", "test_calls_nothing"),
        ("xpassed", "test_mended"),
        ("xfailed", "test_known"),
        ("passed", "test_survives[<img src=x>#?%41]"),
        ("skipped", "test_skipped"),
    ]
    assert page.inner_text("h1") == "Failed"
    page.get_by_role("link", name="test_survives").click()
    page.wait_for_selector(".call.hit:has-text('lookup')")
    assert page.inner_text("h1") == "Passed"
    page.get_by_role("link", name="All chaos tests").click()
    page.get_by_role("link", name="test_known").click()
    page.wait_for_selector("h1:text('Failed as expected')")
    assert "no retry yet" in page.inner_text(".reason")
