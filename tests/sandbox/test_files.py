"""Each trial starts from the files as they were before the clean run."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from tests.sandbox.servers import NOBODY
from tests.support.waiting import wait_until

ONCE = "assert not os.path.exists('done'); ask(); open('done', 'w').write('paid')"
# Tells the test that it has got so far, and waits while the test says so.
PAUSE = """
def pause():
    import time
    urllib.request.urlopen(WEB + "/paused")
    while "go" not in os.listdir(os.environ["SIGNS"]): time.sleep(0.01)
"""
EDITS = [
    "echo {n} >> {a}",
    "echo {n} > {a}.new && mv {a}.new {a}",
    "rm -rf {a}",
    "rm -rf {a}; mkdir -p {a}/x",
    "rm -rf {a}; ln -s {b} {a}",
    "mv {a} {b}",
    "cp -r {a} {b}",
    "chmod 750 {a}",
]


def snapshot(folder):
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_text(),
        )
        for path in folder.rglob("*")
    }


@pytest.mark.parametrize(("user", "seed"), [(None, 0), (NOBODY, 1)])
def test_any_edits_land_as_without_us_and_no_trial_sees_them(project, seed):
    draw, names = Random(seed), ["a", "b", "d", "d/a", "d/x", "d/x/a", "e", "e/a"]
    script = ""
    for n in range(20):
        # What a copy into itself leaves depends on the order of a folder's entries.
        pairs = [(a, b) for a in names for b in names if a[0] != b[0]]
        lines = (draw.choice(EDITS).format(n=n, a=a, b=b) for a, b in draw.sample(pairs, 6))
        script += f"(cd $1/{n}; {'; '.join(lines)}) 2>/dev/null\n"
    (project.folder / "edit.sh").write_text(script + "true")
    fill = "mkdir -p $1/$n/d/x $1/$n/e; for f in a b d/a d/x/a e/a; do echo old > $1/$n/$f; done"
    (project.folder / "fill.sh").write_text(f"for n in $(seq 0 19); do {fill}; done")
    both = "sh fill.sh before; sh fill.sh plain; sh edit.sh plain; sh fill.sh ours"
    project.cli("run", "--at", "0:latency", command=["sh", "-c", both])

    code, said = project.explore("sh('diff -r before ours; test $? = 0 && sh edit.sh ours'); ask()")

    assert code == 0, said
    assert snapshot(project.folder / "ours") == snapshot(project.folder / "plain")


def test_replay_starts_from_the_earlier_files_or_says_that_it_cannot(project):
    assert project.explore(ONCE)[0] == 0
    [kept] = (project.top / "home").rglob("earlier")
    assert kept.parents[1].stat().st_mode & 0o077 == 0

    assert project.cli("replay", "0:server_error")[0] == 0
    shutil.rmtree(kept)
    code, said = project.cli("replay", "0:server_error")
    assert code == 3 and "not at hand" in said


def test_earlier_files_go_once_no_recording_needs_them(project):
    for _ in range(3):
        project.explore("ask(); open('notes', 'a').write('x')")

    assert len([*(project.top / "home").rglob("earlier")]) <= 2


def test_the_check_sees_the_trials_own_files(project):
    source = "failed = []; ask(lambda: failed.append(1)); open('n', 'w').write(str(len(failed)))"

    code, said = project.explore(source, "--check", "grep -q 0 n && curl -sf $WEB/up")

    assert code == 1 and "silent_wrong" in said


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_database_that_is_open_elsewhere_is_changed_in_place(project, journal):
    with closing(sqlite3.connect(project.folder / "app.db")) as db:
        db.executescript(f"pragma journal_mode={journal}; create table t (n)")
        insert = "insert into t values (1)"
        project.explore(
            f"import sqlite3; ask(); sqlite3.connect('app.db').executescript({insert!r})"
        )
        assert db.execute("select count(*) from t").fetchone() == (1,)
    with closing(sqlite3.connect(project.folder / "app.db")) as db:
        assert db.execute("select count(*) from t").fetchone() == (1,)


def test_a_folder_can_be_renamed_while_a_file_in_it_is_open(project):
    (project.folder / "out/old").mkdir(parents=True)
    source = "f = open('out/report', 'w'); os.rename('out', 'sent'); f.write('whole'); ask()"

    code, said = project.explore(source)

    assert (code, project.read("sent/report")) == (0, "whole"), said
    assert (project.folder / "sent/old").is_dir() and not (project.folder / "out").exists()


def test_a_change_that_keeps_the_size_and_the_time_lands(project):
    (project.folder / "version").write_text("1.0.1")
    os.utime(project.folder / "version", (0, 0))

    project.explore("sh('printf 1.0.2 > version; touch -d @0 version'); ask()")

    assert project.read("version") == "1.0.2"


def test_what_a_trial_leaves_running_does_not_share_the_checks_freedom(project):
    late = "setsid sh -c 'sleep 0.2; curl -d x $WEB/alert' >/dev/null 2>&1 & sleep 0.05"

    project.explore(f"ask(lambda: sh({late!r}))", "--check", "sleep 0.4", faults="server_error")

    assert (project.result["trials"], project.web.seen) == (1, [])


@pytest.fixture
def paused(project):
    """Starts a search, and returns once its clean run has come to `pause()`."""
    signs = project.top / "signs"
    signs.mkdir()
    project.environment["SIGNS"] = str(signs)

    def start(source):
        project.write(PAUSE + source)
        search = project.start("explore", "--faults", "server_error")
        wait_until(lambda: project.web.seen)
        return search

    return start


def test_what_another_process_changed_meanwhile_stays_and_ours_is_named(project, paused):
    for name in ("notes", "app.db"):
        (project.folder / name).write_text("old")
    search = paused("sh('echo ours | tee notes other app.db app.db-wal'); pause(); ask()")

    for name in ("notes", "app.db"):
        (project.folder / name).write_text("theirs")
    (project.top / "signs/go").touch()
    said = search.communicate()[0]

    now = [project.read(name) for name in ("notes", "other", "app.db", "app.db-wal")]
    assert now == ["theirs", "ours\n", "theirs", ""]
    aside = [Path(word[:-1]) for word in said.split() if "/kept-" in word]
    assert {each.name: each.read_text() for each in aside} == dict.fromkeys(
        ("notes", "app.db", "app.db-wal"), "ours\n"
    )


def processes_in(project):
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            found += [entry] * (str(project.top).encode() in (entry / "environ").read_bytes())
        except OSError:
            continue
    return found


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_clean_run_that_is_cut_short_loses_nothing_and_leaves_nothing(project, paused, how):
    search = paused("sh('echo ours > notes; setsid sleep 99 >/dev/null 2>&1 &'); pause()")

    search.send_signal(how)
    search.communicate()
    wait_until(lambda: not processes_in(project))
    if how == signal.SIGKILL:
        project.cli("run", "--at", "0:latency", command=["true"])

    assert project.read("notes") == "ours\n"
    assert str(project.top) not in Path("/proc/self/mounts").read_text()
    assert not [*(project.top / "home/.local/state/agentic-chaos").iterdir()]


def test_a_landing_that_is_cut_short_is_finished_by_the_next_command(project):
    project.write("ask()\nfor n in range(2000): open(f'out-{n}', 'w').write('x' * n)")
    search = project.start("explore", "--faults", "server_error")
    while not (project.folder / "out-1").exists():
        assert search.poll() is None

    search.kill()
    search.communicate()
    assert not (project.folder / "out-999").exists()
    _, said = project.cli("run", "--at", "0:latency", command=["true"])

    assert "cut short" in said and "another process" not in said
    assert all(project.read(f"out-{n}") == "x" * n for n in range(2000))


def test_nothing_outlives_a_search_that_is_killed_in_a_trial(project):
    project.write("ask(lambda: sh('setsid sleep 98 & sleep 99'))")
    search = project.start("explore", "--faults", "server_error")

    def sleepers():
        return [each for each in processes_in(project) if (each / "comm").read_text() == "sleep\n"]

    wait_until(lambda: len(sleepers()) == 2)
    search.kill()
    search.communicate()

    wait_until(lambda: not processes_in(project))
