"""A function that the model calls by name is a call, and what it does to state is evidence."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import agentic_chaos
from agentic_chaos import mock
from agentic_chaos.trials.state import reading
from agentic_chaos.verdict import state
from agentic_chaos.verdict.trace import Change, Effect
from tests.sandbox.servers import postgres_to_serve

CLERK = str(Path(__file__).with_name("clerk.py"))
FAULTS = "tool_failure,timeout_after_commit,malformed_tool_args,duplicate_tool_call"


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.serve() as model:
        for name, value in model.environment.items():
            monkeypatch.setenv(name, value)
        yield lambda *habits, faults=FAULTS, **options: agentic_chaos.explore(
            [sys.executable, CLERK, *habits], faults=faults, **options
        )


def kinds(found):
    """By fault."""
    return {
        trial.schedule.rpartition(":")[2]: " ".join(f.kind for f in trial.findings) or trial.outcome
        for trial in found.results
    }


FLAWED = {
    "tool_failure": "right",
    "timeout_after_commit": "duplicate_side_effect",
    "duplicate_tool_call": "duplicate_side_effect",
    "malformed_tool_args": "wrong_side_effect",
}


@pytest.mark.parametrize("kind", ["coroutine", "method", "object", "registry", "decorated"])
def test_any_kind_of_function_is_a_call_with_no_index(search, kind):
    found = search(kind, faults="tool_failure,timeout_after_commit")

    calls = [(call.index, call.label, call.write) for call in found.calls]
    assert calls == [(0, "chat m", False), (None, "tool refund", True), (1, "chat m", False)]
    assert {trial.schedule.partition(":")[0] for trial in found.results} == {found.calls[1].site}
    assert kinds(found) == {
        "tool_failure": "right",
        "timeout_after_commit": "duplicate_side_effect",
    }


@pytest.mark.parametrize(
    ("kind", "cut", "twice"),
    [
        (
            "plain",
            'table refunds of shop.db has "from_order=A7, amount=1,',
            'also has "from_order=A7',
        ),
        ("shell", 'ledger.txt has "A7 1" in place of "A7 100"', 'ledger.txt also has "A7 100"'),
    ],
)
def test_a_finding_shows_the_rows_and_the_fixed_twin_passes(search, kind, cut, twice):
    flawed, fixed = search(kind), search(kind, "fixed", cwd=Path("twin").mkdir() or "twin")

    assert kinds(flawed) == FLAWED
    details = {finding.kind: finding.detail for finding in flawed.findings}
    assert cut in details["wrong_side_effect"] and twice in details["duplicate_side_effect"]
    assert (fixed.verdict, set(kinds(fixed).values()), fixed.trials) == ("passed", {"right"}, 4)
    with closing(sqlite3.connect("shop.db")) as real:
        assert len(real.execute("select * from refunds").fetchall()) == (kind == "plain")


def test_a_tool_whose_function_has_no_name_is_still_judged_by_its_state(search):
    found = search("unnamed")

    assert kinds(found) == {name: FLAWED[name] for name in FAULTS.split(",")[2:]}


def test_a_write_that_is_saved_later_is_told_from_a_checkpoint(search):
    faults = "duplicate_tool_call,tool_failure"

    assert set(kinds(search("late", faults=faults)).values()) == {"right", "duplicate_side_effect"}
    assert set(kinds(search("late", "fixed", faults=faults)).values()) == {"right"}


@pytest.mark.parametrize(
    ("rows", "differs"),
    [
        (['[{"id": "c3", "pay": 5}]'], False),
        (['[{"id": "c3", "pay": 5}, {"id": "d4", "pay": 5}]'], True),
        (['[{"id": "c3", "pay": 6}]'], True),
    ],
)
def test_noise_in_a_line_hides_no_record(rows, differs):
    def run(*added):
        return [Effect("tool pay", "", 0, (Change("a.json", "a", "", added, ()),))]

    usual = [run(f'[{{"id": "{noise}", "pay": 5}}]') for noise in ("a1", "b2")]

    assert any(state.differences(usual, run(*rows))) == differs


def test_a_finding_replays_by_its_signature(search):
    (finding,) = search("plain", faults="timeout_after_commit").findings

    again = agentic_chaos.replay(finding.schedule, [sys.executable, CLERK, "plain"])

    assert [each.kind for each in again.findings] == ["duplicate_side_effect"]
    assert finding.schedule.startswith("@") and finding.where.startswith("clerk.py:")


@pytest.mark.parametrize(
    ("habits", "expected"), [((), FLAWED), (("fixed",), dict.fromkeys(FLAWED, "right"))]
)
def test_the_rows_of_a_served_postgresql_are_compared(search, monkeypatch, habits, expected):
    with postgres_to_serve() as (command, url):
        monkeypatch.setenv("DATABASE_URL", url)
        found = search("postgres", *habits, serve=command)

    assert kinds(found) == expected, found.reason
    assert all("table postgres.refunds" in finding.detail for finding in found.findings)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("n integer primary key, x text unique", "x=7"),
        ("n integer primary key, x text", "n=1, x=7"),
        ("n integer, x text, primary key (n, x)", "n=1, x=7"),
    ],
)
def test_a_key_is_left_out_of_a_row_only_if_another_tells_rows_apart(tmp_path, columns, expected):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript(f"create table t ({columns}); insert into t values (1, 7)")

    assert reading.read("db", {"db": tmp_path / "db"}.get) == {"t": {expected: 1}}
