"""A database that `--serve` starts is each trial's own."""

import os
import subprocess

import pytest

from tests.sandbox.servers import NOBODY, greeter, postgres_tools
from tests.shapes.helpers import free_port

REFUND = """
import psycopg
with psycopg.connect("host=127.0.0.1 port={port} user=test dbname=postgres") as database:
    database.execute("create table refunds (amount int)")  # Fails if any other run's is there.
    database.execute("insert into refunds values (100)")
    ask()
"""


def test_a_database_outside_the_run_is_named_with_the_way_to_bring_it_in(project):
    with greeter() as database:
        talk = f"import socket; socket.create_connection({database.server_address}).recv(9); ask()"
        code, said = project.explore(talk)
    assert code == 3 and "--serve 'postgres -D ./data'" in said


@pytest.mark.parametrize("user", [None, NOBODY])
def test_each_trial_has_its_own_postgresql(project, user):
    tools, data, port = postgres_tools(), project.folder / "data", free_port()
    as_root = not (user or os.getuid())
    data.mkdir(0o700)
    if not os.getuid():
        os.chown(data, NOBODY, NOBODY)
        project.top.chmod(0o755)
    owner = {} if os.getuid() else {"user": NOBODY, "group": NOBODY}
    initdb = [f"{tools}/initdb", "--no-sync", "-A", "trust", "-U", "test", data]
    subprocess.run(initdb, check=True, capture_output=True, cwd="/", **owner)
    drop = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups " * as_root
    serve = f"{drop}{tools}/postgres -D data -p {port} -k /tmp"

    code, said = project.explore(REFUND.format(port=port), "--jobs", "2", "--serve", serve)
    assert (code, project.result["trials"]) == (0, 2), said
    state = subprocess.check_output([f"{tools}/pg_controldata", data], text=True, env={})
    assert " shut down\n" in state and not (data / "postmaster.pid").exists()
    single = [f"{tools}/postgres", "--single", "-D", data, "postgres"]
    query = "select count(*) from refunds"
    rows = subprocess.check_output(single, input=query, text=True, cwd="/", **owner)
    assert 'count = "1"' in rows
