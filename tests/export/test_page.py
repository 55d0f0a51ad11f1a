import json
import re
from pathlib import Path

from agentic_chaos.export.html import render_html
from tests.support import reports
from tests.support.explorations import FAULTS, exploration, finding, large_exploration, row, trial

CUT = {"before": 'call pay({"amount": 100})\nusage', "after": 'call pay({"amount": 1})\nusage'}
RETRIED = [row(0, 0.0, fault="rate_limit", got="429"), row(1, 2.05, retry_of=0)]
SEARCH = exploration(
    "failed",
    [
        trial("0:rate_limit", timeline=RETRIED, calls=30),
        trial("0:auth_error", "stopped"),
        trial("1:stall", "failed", "slow_recovery"),
        trial("1:outage", "failed", "crash"),
        trial(
            "2:output_truncated",
            "failed",
            "wrong_side_effect",
            timeline=[row(2, fault="output_truncated", got="200, damaged", **CUT)],
            stdout="Paid 1.\n",
        ),
        trial("0-2:overloaded", "stopped"),
        trial("0:rate_limit,1:stall", timeline=[RETRIED[0], row(1, label="again", fault="stall")]),
    ],
    findings=[
        finding("wrong_side_effect", "high", "2:output_truncated"),
        finding("slow_recovery", "low", "1:stall"),
    ],
    inconclusive=[{"schedule": "1:outage", "reason": "It did not recur."}],
    clean_stdout="Paid 100.\n",
)
CELLS = """() => [...document.querySelectorAll("#grid button")].map((button) => [
    button.closest("tr").cells[0].textContent,
    document.querySelectorAll("#grid [scope=col]")[button.parentElement.cellIndex - 1].textContent,
    button.textContent,
])"""
# Each element's text and the nearest background behind it.
COLOURS = """() => [...document.querySelectorAll("main *")]
    .filter((each) => [...each.childNodes].some((node) => node.data?.trim()))
    .map((each) => {
        let under = each;
        while (getComputedStyle(under).backgroundColor.endsWith(", 0)")) under = under.parentNode;
        return [getComputedStyle(each).color, getComputedStyle(under).backgroundColor];
    })"""


def chosen(page):
    schedule = page.inner_text("#trial h3 code")
    assert page.get_attribute("[aria-selected] button", "aria-label").startswith(f"{schedule}: ")
    return schedule


def test_every_outcome_has_its_cell_and_a_sign_besides_its_colour(show):
    assert show(SEARCH).evaluate(CELLS) == [
        ["0chat gpt-4o", "rate_limit", "✓"],
        ["0chat gpt-4o", "auth_error", "■"],
        ["0chat gpt-4o", "overloaded \N{MULTIPLICATION SIGN}3", "■"],
        ["1GET /balance", "stall", "L"],
        ["1GET /balance", "outage", "?"],
        ["2chat gpt-4o", "output_truncated", "H"],
        ["1again", "stall", "✓"],
    ]


def test_concurrent_calls_are_placed_by_their_site(show):
    document = exploration("passed", [trial("@0123abcd.0-2:overloaded"), trial("@0123abcd:stall")])
    document["calls"][1]["site"] = "@0123abcd"
    page = show(document)
    assert [cell[0] for cell in page.evaluate(CELLS)] == ["1GET /balance"] * 2


def test_the_worst_finding_is_open_with_its_diff_output_and_command(show):
    page = show(SEARCH, permissions=["clipboard-read", "clipboard-write"])
    assert chosen(page) == "2:output_truncated"
    assert page.inner_text(".version.true pre") == CUT["before"]
    assert page.inner_text(".version.spoilt pre") == CUT["after"]
    assert page.locator(".version mark").all_inner_texts() == ["1", "100"]
    assert page.locator(".output").all_inner_texts() == ["Paid 1.", "Paid 100."]
    page.click("#trial .copy")
    page.wait_for_selector("#trial .copy:text('Copied')")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "agentic-chaos replay 2:output_truncated -- python agent.py"


def test_a_cell_shows_its_waits_and_retries_beside_the_clean_run(show):
    page = show(SEARCH)
    page.get_by_label("0:rate_limit: Right answer").click()
    tried, clean = page.locator(".sides ol").all()
    assert clean.locator(".got").all_inner_texts() == ["200"] * 3
    assert tried.locator(".got").all_inner_texts() == ["429", "200"]
    assert tried.locator(".tag").all_inner_texts() == ["retry of 0"]
    assert tried.locator(".aside").all_inner_texts() == [
        "2.0 s until the retry",
        "28 more calls",
        "The agent exited 0 after 1.0 s",
    ]
    page.reload()
    assert chosen(page) == "0:rate_limit"


def test_the_keyboard_reaches_every_trial(show):
    page = show(SEARCH)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.title").split(": ")[0]

    page.focus("#troubled")
    assert press("Tab") == "2:output_truncated"
    assert press("ArrowDown") == press("ArrowDown") == "0:rate_limit,1:stall"
    assert press("ArrowUp", "ArrowUp", "Home") == "1:stall"
    assert press("ArrowRight") == "1:outage"
    assert press("ArrowUp", "End") == "0-2:overloaded"
    assert press("ArrowLeft") == "0:auth_error"
    press("Enter")
    assert chosen(page) == "0:auth_error"
    assert page.evaluate("document.activeElement.id") == "trial"
    assert press("Escape") == "0:auth_error"


def luminance(colour):
    shares = (int(part) / 255 for part in re.findall(r"\d+", colour))
    red, green, blue = (s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_both_themes_have_the_contrast_that_wcag_asks(show):
    document = SEARCH | {"findings": [*SEARCH["findings"], finding("crash", "medium", "0:outage")]}
    page = show(document, color_scheme="dark")
    for dark in (True, False):
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (luminance(background) < 0.5) == dark
        for pair in page.evaluate(COLOURS):
            low, high = sorted(map(luminance, pair))
            assert (high + 0.05) / (low + 0.05) >= 4.5, pair
        page.click("#theme")


def test_the_verdict_and_findings_come_first_and_need_no_script(show):
    page = show(SEARCH, java_script_enabled=False)
    headings = page.locator("h1, h2").all_inner_texts()
    assert headings == ["Failed", "Findings", "Every trial", "The clean run", "Could not be judged"]
    assert "agentic-chaos replay 2:output_truncated" in page.inner_text("#findings")


def test_results_of_earlier_versions_open_whole(show):
    formats = Path(__file__).parents[1] / "formats"
    search = json.loads((formats / "explore-1.json").read_text())
    page = show(search)
    for each in search["results"]:
        page.get_by_label(f"{each['schedule']}: ").click()
        assert page.locator(".tried .call").count() == len(each["timeline"])
        assert page.inner_text(".version.true pre") == each["timeline"][0]["before"]
    report = json.loads((formats / "report-0.7.json").read_text())
    assert show(report).locator(".call").count() == len(report["calls"]) > 0


def cells(page):
    """Each row as its heading and a character for each cell."""
    return page.evaluate("""() => [...document.querySelectorAll("#grid tbody tr")].map((row) =>
        [...row.cells].map((cell) => cell.textContent || "_").join(" "))""")


def test_a_sampled_search_tells_what_was_not_tried_from_what_does_not_apply(show):
    tried = [f"{call}:{'stall' if call % 2 else 'refusal'}" for call in (0, 1, 4, 5, 199, 200)]
    document = exploration("passed", list(map(trial, tried)), 201, exhaustive=False, exhausted=True)
    for call in document["calls"]:
        call["alike"] = call["index"] % 2
    page = show(document)
    assert cells(page)[1:7] == [
        "1GET /balance ✓ _",
        "2chat gpt-4o _ ○",
        "3GET /balance ○ _",
        "4chat gpt-4o _ ✓",
        "5GET /balance ✓ _",
        "Not tried: 6 to 198 (193 calls)",
    ]
    assert "Not tried" in page.inner_text(".legend")
    assert "sampled" in page.inner_text(".figures")
    assert "--exhaustive" in page.inner_text("#outcomes")


def test_a_search_that_was_cut_short_shows_what_it_left_out(show):
    coverage = {"planned": 3, "writes_not_hit": ["GET /balance"]}
    document = exploration("passed", [trial("0:stall")], 2, coverage=coverage)
    document["calls"][0]["faults"], document["calls"][1]["faults"] = ["stall", "refusal"], ["stall"]
    page = show(document)
    assert cells(page) == ["0chat gpt-4o ✓ ○", "1GET /balance ○ _"]
    assert "1 of 3" in page.inner_text(".figures")
    assert "the write GET /balance" in page.inner_text("#coverage")


def test_pairs_are_in_the_order_of_their_calls(show):
    pairs = ["10:stall,11:stall", "2:stall,10:stall", "2:stall,3:stall"]
    page = show(exploration("passed", list(map(trial, pairs)), 12))
    assert [cell.get_attribute("value") for cell in page.locator("#grid button").all()] == pairs[
        ::-1
    ]


def test_a_longer_burst_is_explained_by_the_finding_of_the_shorter(show):
    trials = [trial(each, "failed", "crash") for each in ("1:overloaded", "1-3:overloaded")]
    document = exploration("failed", trials, findings=[finding("crash", "medium", "1:overloaded")])
    assert "Mend it." in show(document, "#trial=1-3:overloaded").inner_text("#trial")


def test_a_201_call_search_makes_a_small_page():
    assert len(render_html(large_exploration(201 * 20)).encode()) < 4_000_000


def test_the_policy_lets_no_other_script_run(visit, tmp_path):
    path = tmp_path / "altered.html"
    path.write_text(render_html(SEARCH) + "<script>window.ran = true</script>", encoding="utf-8")
    page = visit(path)
    assert page.evaluate("window.ran") is None
    assert "Content Security Policy" in page.trouble.pop()


def test_a_large_search_is_drawn_a_page_at_a_time(show):
    document = large_exploration(1200)
    last = document["results"][-1]["schedule"]
    page = show(document, f"#trial={last}")
    assert chosen(page) == last
    assert page.locator("#grid button").count() == 200
    page.click("#earlier")
    assert page.locator("#grid button").count() == 1000
    page.check("#troubled")
    failures = sum(each["outcome"] == "failed" for each in document["results"])
    assert page.locator("#grid .medium").count() == page.locator("tbody tr").count() == failures


def test_a_long_conversation_opens_only_where_it_differs(show):
    page = show(large_exploration(800), f"#trial=10:{FAULTS[3]}")
    assert page.locator("#trial [open] .index").all_inner_texts() == ["10", "10"]
    page.get_by_text("Show 7 earlier calls").click()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator(".common .call").count() == 10
    assert page.inner_text(".common [open] pre").startswith("Question 0?")


def test_the_lines_of_a_finding_and_the_coverage_are_in_every_export(report, show):
    frames = [{"where": "agent.py:34", "code": "urlopen(request)"}]
    lines = [{"where": "agent.py:45", "code": "repair(text)", "note": "only under the fault"}]
    found = finding("crash", "medium", "0:stall", frames=frames, lines=lines)
    trials = [trial("0:stall", "failed", "crash")]
    document = exploration("failed", trials, findings=[found], coverage={"planned": 95})
    report(document, "--junit", "r.xml", "--markdown", "r.md")
    texts = [Path(name).read_text(encoding="utf-8") for name in ("r.xml", "r.md")]
    for text in (*texts, show(document).inner_text("main")):
        wanted = (*frames[0].values(), *lines[0].values(), "1 of 95 trials")
        assert [each for each in wanted if each not in text] == []


def test_a_session_shows_its_calls_and_faults(show):
    calls = [reports.hit("pay", error_type="TimeoutError"), *[reports.ok("pay", 1)] * 300]
    page = show(reports.report(*calls, chaos_events=[reports.event("pay", message="Broke it.")]))
    assert page.inner_text(".call.hit .got") == "TimeoutError"
    assert "Broke it." in page.inner_text("#events")
    page.get_by_text("Show more of the 301 calls").click()
    assert page.locator(".call").count() == 301
