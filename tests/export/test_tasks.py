"""What a reader comes to the page for, by keyboard and on a phone, in each browser."""

import re
from pathlib import Path

import pytest

from agentic_chaos.export.html import IndexEntry, render_index, render_page
from agentic_chaos.export.overview import overview_of
from tests.support import reports
from tests.support.explorations import exploration, finding, large_exploration, row, said, trial

pytestmark = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
PHONE = {"viewport": {"width": 390, "height": 700}}
LONG_NAME = "tests/integration/test_payments.py::test_a_refund_survives_a_lost_reply[gpt-4o-mini]"
LABEL = "POST /v1/customers/accounts/transfers"
# The texts that are off the screen, cut off by what holds them, or squeezed into a narrow column.
UNREADABLE = """() => [...document.querySelectorAll("main :not(.sheet *, .detail)")]
    .filter((each) => each.checkVisibility() && [...each.childNodes].some((n) => n.data?.trim()))
    .filter((each) => {
        const { right, width, height } = each.getBoundingClientRect();
        const isCut = each.clientWidth > 0 && each.scrollWidth > each.clientWidth + 1;
        return right > innerWidth || isCut || (width < 120 && height > 48);
    })
    .map((each) => each.textContent)"""

MESSAGES = {}
ASKED = said(MESSAGES, "system", "Be careful. " * 90) + said(MESSAGES, "user", "Pay Ann 100.")
PAY, PAY_1 = (said(MESSAGES, "call", f'{{"amount": {n}}}', "pay") for n in (100, 1))
SENT, SENT_1 = (said(MESSAGES, "arguments", f'{{"amount": {n}}}') for n in (100, 1))
PAID = said(MESSAGES, "result", '{"status": "sent"}')
CLEAN = [
    row(0, site="0", asked=ASKED, answered=said(MESSAGES, "assistant", "Which account?")),
    row(1, site="1", label="chat gpt-4o", asked=said(MESSAGES, "user", "A1"), answered=PAY),
    row(2, site="2", label=LABEL, write=True, asked=SENT, answered=PAID),
]
EDIT = {"answered": PAY_1, "intended": PAY, "errored": False, "damaged": True}
TIMELINE = [
    CLEAN[1] | EDIT | {"fault": "output_truncated", "got": "200, damaged"},
    CLEAN[2] | {"asked": SENT_1},
]
FRAMES = [{"where": "agent.py:45", "code": "arguments = json.loads(repair(call.arguments))"}]
SEARCH = exploration(
    "failed",
    [
        trial("0:stall", "failed", "hang"),
        trial("1:output_truncated", "failed", "wrong_side_effect", timeline=TIMELINE, skipped=1),
        trial("2:stall", "failed", "slow_recovery"),
        trial("2:outage", "stopped"),
    ],
    reason="1 finding of medium severity or worse.",
    started="2026-03-04T05:06:07Z",
    findings=[
        finding("hang", "high", "0:stall", accepted=True),
        finding(
            "wrong_side_effect", "medium", "1:output_truncated", frames=FRAMES, detail=LABEL * 9
        ),
        finding("slow_recovery", "low", "2:stall"),
    ],
    messages=MESSAGES,
) | {"calls": CLEAN}


def repeat(number, schedule, outcome):
    story = {"timeline": TIMELINE, "calls": 2, "ending": "exited 1", "stdout": f"Paid {number}."}
    kept = {"story": story} if outcome == "failed" else {}
    return {"number": number, "schedule": schedule, "outcome": outcome, "reason": "Why.", **kept}


RATE = {"passed": 1, "trials": 3, "pass_rate": 1 / 3, "interval": [0.06, 0.79]}
EACH = [
    repeat(1, "1:output_truncated", "failed"),
    repeat(2, "0:latency,1:latency", "passed"),
    repeat(3, "0:latency,2:stall", "failed"),
]
TRIALS = {**RATE, "ran": 3, "failed": 2, "pass_k": {"2": 0}, "each": EACH, "messages": MESSAGES}
RUN = {"verdict": "failed", "timeline": TIMELINE, "messages": MESSAGES}
REPEATED = reports.report(name=LONG_NAME, run=RUN | {"trials": TRIALS})


def tab_to(page, selector):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("(wanted) => document.activeElement.matches(wanted)", selector):
            return
    pytest.fail(f"Tab never reaches {selector}")


def activate(page, selector, key="Enter"):
    tab_to(page, selector)
    page.keyboard.press(key)


def assert_usable(page):
    assert page.evaluate(UNREADABLE) == []
    if not AXE.exists():
        pytest.skip("needs axe-core, which `make lint` installs")
    page.evaluate(f"() => {{ {AXE.read_text(encoding='utf-8')} }}")
    violations = page.evaluate("axe.run({ preload: false }).then((found) => found.violations)")
    serious = (each for each in violations if each["impact"] in ("serious", "critical"))
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []


def test_keys_work_in_an_open_trial_and_back_returns_to_the_finding(show):
    page = show(SEARCH, **PHONE)
    activate(page, "#finding-1 summary")
    tab_to(page, "#finding-1 a")
    scrolled = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    assert page.inner_text("#trial h3 code") == "2:stall"
    assert 0 <= page.locator("#trial").bounding_box()["y"] < 350

    page.evaluate("addEventListener('keydown', (e) => { window.lost ||= e.defaultPrevented })")
    for key in ("PageUp", "PageDown", "Control+c", "Tab"):
        page.keyboard.press(key)
    assert page.evaluate("[window.lost, document.activeElement.id]") == [False, "leave"]

    page.evaluate("history.back()")
    page.wait_for_selector("#finding-1[open] a:focus")
    page.wait_for_function("(y) => Math.abs(scrollY - y) < 2", arg=scrolled)


def test_a_trial_shows_its_conversation_with_the_place_and_the_fix(show):
    page = show(SEARCH, **PHONE)
    activate(page, "#finding-0 a")
    assert page.locator("#trial .remedy dd").all_text_contents()[1] == "Mend it."
    assert FRAMES[0]["code"] in page.inner_text("#trial .source")
    assert page.locator(".common pre").all_inner_texts()[1:] == ["Pay Ann 100.", "Which account?"]
    assert page.locator(".tried pre").all_inner_texts() == [
        *("A1", '{"amount": 1}', '{"amount": 100}'),
        *('{"amount": 1}', '{"status": "sent"}'),
    ]
    assert page.locator(".unusual pre").all_inner_texts() == ['{"amount": 1}']
    assert '{"amount": 100}' in page.inner_text(".clean .from-arguments")
    for version, text, strongest in (("spoilt", "1", 0), ("true", "100", 1)):
        mark = page.locator(f".version.{version} mark")
        colour = mark.evaluate("(mark) => getComputedStyle(mark).color")
        channels = list(map(int, re.findall(r"\d+", colour)))
        assert (mark.inner_text(), channels.index(max(channels))) == (text, strongest)
    activate(page, ".from-system button")
    assert page.text_content(".from-system pre") == "Be careful. " * 90
    assert_usable(page)
    page.keyboard.press("Escape")
    page.wait_for_selector("#finding-0 a:focus")


def test_new_findings_come_first_and_every_count_agrees(show):
    page = show(SEARCH, **PHONE)
    assert page.locator(".finding .name").all_inner_texts() == [
        "wrong_side_effect agent.py:7 new",
        "slow_recovery agent.py:7 new below --fail-on medium",
        "hang agent.py:7 accepted earlier",
    ]
    assert page.locator(".figures div").all_text_contents()[:3] == [
        *("Findings, medium or worse1", "Below medium1", "Accepted earlier1")
    ]
    assert "2026-03-04 05:06 UTC" in page.inner_text("header")
    activate(page, "#theme")
    page.set_viewport_size({"width": 1280, "height": 800})
    assert_usable(page)


def test_a_link_to_an_unknown_trial_says_so(show):
    page = show(SEARCH, "#trial=9:<b>stall", **PHONE)
    assert "no trial 9:<b>stall" in page.inner_text("#trial [role=alert]")
    assert page.locator("[aria-selected], #trial .call").count() == 0
    activate(page, "#leave")
    page.keyboard.press("Enter")
    assert page.inner_text("#trial h3 code") == "0:stall"
    page.evaluate("location.hash = 'trial=other'")
    page.wait_for_selector("#trial [role=alert]:has-text('other')")


def test_a_reload_keeps_the_filter_the_trial_and_the_theme(show):
    page = show(large_exploration(400), **PHONE)
    activate(page, "#theme")
    activate(page, "#troubled", "Space")
    tab_to(page, "#grid button")
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    view = """() => [document.documentElement.dataset.theme,
        document.querySelector("#troubled").checked, document.querySelector("#grid").rows.length,
        document.querySelector("h3").textContent]"""
    before = page.evaluate(view)
    assert before[:3] == ["dark", True, 2 + 3]  # Two rows are headings.
    page.reload()
    assert page.evaluate(view) == before


def test_repeated_runs_show_every_fault_and_each_failed_trial(show):
    page = show(REPEATED, **PHONE)
    rows = page.locator("#events tbody tr").all()
    assert [each.locator("td").all_inner_texts()[:3] for each in rows] == [
        ["latency", "3", "2"],
        ["output_truncated", "1", "1"],
        ["stall", "1", "1"],
    ]
    assert "pass^k is the chance" in page.inner_text("#rates")
    activate(page, "a[href$='=3']")
    assert page.inner_text("#trial .output") == "Paid 3."
    assert page.inner_text("#trial .command code") == "--at 0:latency,2:stall"
    assert page.locator("#trial .call").count() == 2
    assert_usable(page)


def test_an_expected_failure_leaves_the_index_green_and_its_page_links_back(visit, tmp_path):
    known = IndexEntry(LONG_NAME, "xfailed", f"{LABEL} was not handled. " * 3, "known.html", 2, 1)
    passed = [IndexEntry(f"test_{n}", "passed", "It passed.") for n in (10, 9)]
    (tmp_path / "index.html").write_text(render_index([*passed, known]), encoding="utf-8")
    overview = overview_of(reports.report(name=LONG_NAME, run=RUN))
    (tmp_path / "known.html").write_text(render_page(overview, known), encoding="utf-8")
    page = visit(tmp_path / "index.html", **PHONE)
    assert page.inner_text("h1") == "Passed"
    assert page.locator("td code").all_inner_texts() == [LONG_NAME, "test_9", "test_10"]
    assert_usable(page)
    activate(page, "td a")
    page.wait_for_selector("#timeline .call")
    assert page.inner_text("h1") == "Failed as expected"
    assert_usable(page)
    activate(page, "header a")
    page.wait_for_selector("h1:text('Passed')")
