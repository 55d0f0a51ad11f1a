"""However an agent writes, a search lets it happen once."""

import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pytest
import redis

from tests.sandbox import servers
from tests.sandbox.servers import NOBODY

PSYCOPG = """
import psycopg
with psycopg.connect(os.environ["POSTGRES"]) as db: db.execute("insert into orders values (1)")
"""
REDIS = """
import redis, redis.retry, redis.backoff
once = redis.retry.Retry(redis.backoff.NoBackoff(), 0)
redis.Redis("127.0.0.1", int(os.environ["REDIS"]), retry=once).incr("orders")
"""
EMBEDDED = """
import {0}
db = {0}.connect("orders.db"); db.execute("create table if not exists orders (n int)")
db.execute("insert into orders values (1)"); db.commit()
"""
PYCURL = """
import pycurl
curl = pycurl.Curl(); curl.setopt(curl.URL, WEB + "/orders"); curl.setopt(curl.POSTFIELDS, "n=1")
curl.setopt(curl.WRITEFUNCTION, len); curl.perform()
"""
UNIX = """
import socket
with socket.socket(socket.AF_UNIX) as s:
    s.connect(os.environ["UNIX"]); s.recv(9); s.sendall(b"order\\n"); s.recv(9)
"""
CURL = 'sh(f"curl -s --retry 1 --retry-all-errors -H Idempotency-Key:1 -d n=1 {WEB}/orders")'
APPEND = "print('order', file=open('orders.txt', 'a'))"

# The work, where it shows, and whether the private level contains it.
WAYS = {
    "psycopg": (PSYCOPG, "postgres", False),
    "redis": (REDIS, "redis", False),
    "unix socket": (UNIX, "unix", False),
    "sqlite3": (EMBEDDED.format("sqlite3"), "sqlite3", True),
    "duckdb": (EMBEDDED.format("duckdb"), "duckdb", True),
    "pycurl": (PYCURL, "web", True),
    "curl": (CURL, "web", True),
    "shell redirect": ("sh('echo order >> orders.txt')", "file", True),
    "at exit": (f"import atexit; atexit.register(lambda: {APPEND})", "file", True),
}
levels = pytest.mark.parametrize("level", ["private", "confined"])


def ways(of_own_user, of_nobody):
    """An ordinary user takes one way of each kind: the kernel cannot tell two drivers apart."""
    cases = [(way, None) for way in of_own_user] + [(way, NOBODY) for way in of_nobody]
    return pytest.mark.parametrize(("way", "user"), cases)


@pytest.fixture(scope="module")
def databases():
    with (
        servers.postgres() as dsn,
        servers.redis_server() as port,
        psycopg.connect(dsn, autocommit=True) as sql,
        redis.Redis("127.0.0.1", port) as cache,
    ):
        sql.execute("create table orders (n int)")
        yield sql, cache, {"POSTGRES": dsn, "REDIS": str(port)}


@pytest.fixture
def count(project, databases):
    sql, cache, variables = databases
    sql.execute("delete from orders")
    cache.delete("orders")
    project.environment |= variables | {"UNIX": str(project.top / "socket")}

    def rows(db):
        return db.execute("select count(*) from orders").fetchone()[0]

    def rows_in_file(module):
        if not (path := project.folder / "orders.db").exists():
            return 0
        with closing(module.connect(str(path))) as db:
            return rows(db)

    with servers.greeter(project.environment["UNIX"]) as unix:
        yield {
            "postgres": lambda: rows(sql),
            "redis": lambda: int(cache.get("orders") or 0),
            "unix": lambda: len(unix.seen),
            "sqlite3": lambda: rows_in_file(sqlite3),
            "duckdb": lambda: rows_in_file(duckdb),
            "web": lambda: len(project.web.seen),
            "file": lambda: project.read("orders.txt").count("order"),
        }


@levels
@ways(WAYS, ["redis", "unix socket", "sqlite3", "curl"])
def test_a_write_happens_once(project, count, way, level):
    work, place, contained = WAYS[way]

    _, said = project.explore(f"ask()\n{work}", faults="server_error", level=level)

    assert (project.result["sandbox"], count[place]()) == (level, 1), said
    searched = contained and level == "private"
    assert (project.result["trials"] > 0) == searched, said
    assert ("every trial would do it again" in said) != searched


@levels
@ways(["psycopg", "curl", "duckdb"], ["curl", "duckdb"])
def test_a_write_on_an_error_path_never_happens_and_is_no_finding(project, count, way, level):
    work, place, _ = WAYS[way]

    code, said = project.explore(
        f"ask(lambda: exec({work!r}, globals()))", faults="server_error", level=level
    )

    assert (count[place](), project.result["findings"], project.result["trials"]) == (0, [], 1), (
        said
    )
    assert code == (0 if (way, level) == ("duckdb", "private") else 3), said


@levels
def test_allowed_work_is_reset_before_each_trial(project, count, level):
    empty = "import os, psycopg; psycopg.connect(os.environ['POSTGRES'], autocommit=True)"
    reset = f"{project.python} -c \"{empty}.execute('delete from orders')\""

    code, said = project.explore(
        "ask()" + PSYCOPG, "--allow-effects", "--reset", reset, level=level
    )

    assert (code, count["postgres"]()) == (0, 1), said


@pytest.mark.parametrize(("level", "code"), [("private", 0), ("confined", 3), ("none", 3)])
def test_real_trials_do_not_repeat_a_change_to_a_file(project, level, code):
    project.write(f"assert not os.path.exists('orders.txt'); ask(); {APPEND}")

    done, said = project.cli("run", "--trials", "3", "--at", "0:server_error", level=level)

    assert (done, project.read("orders.txt")) == (code, "order\n"), said


def test_real_trials_stop_at_a_database(project, count):
    project.write("ask()" + PSYCOPG)

    code, said = project.cli("run", "--trials", "3", "--at", "0:server_error")

    assert (code, count["postgres"]()) == (3, 1), said
