"""The rows of a PostgreSQL server that runs inside a trial. Its own files cannot be compared."""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from agentic_chaos.trials.state.reading import Tables, row_text
from agentic_chaos.trials.workload import Execution

LOCK_FILE = "postmaster.pid"
_SECONDS = 30
# In the catalogue of roles, the one that made the cluster has the number 10.
_FIRST_ROLE = re.compile(rb"\n\0\0\0([\w.-]+)\0{8}")
_CONNECTIONS = r"""select format('\connect %I' || E'\n' || $$
  select format('select json_build_array(%%L, row_to_json(t)) from %%s t',
    current_database() || '.' || oid::regclass, oid::regclass)
  from pg_class where relkind = 'r' and relpersistence <> 't' and oid >= 16384 \gexec$$, datname)
from pg_database where not datistemplate"""


def read(folder: str, locate: Callable[[str], Path | None], run: Execution) -> Tables | None:
    """None if the server does not let its first superuser in. It is asked with its own psql."""
    files = [locate(f"{folder}/{name}") for name in (LOCK_FILE, "postmaster.opts", "global/1260")]
    lock, options, roles = (file.read_bytes() if file else b"" for file in files)
    place, role = os.fsdecode(lock).splitlines()[3:5], _FIRST_ROLE.search(roles)
    if len(place) < 2 or role is None:
        return None
    program = os.path.join(os.path.dirname(os.fsdecode(options).partition(' "')[0].strip()), "psql")
    where = "-p", place[0], "-h", place[1] or "localhost", "-U", role[1].decode(), "-d", "template1"
    psql = shlex.join([program, "-XAtqw", "-v", "ON_ERROR_STOP=1", *where])
    script = f'list=$({psql}) && printf %s "$list" | {psql} >&2'
    code, said = run.check(script, _CONNECTIONS.encode(), _SECONDS)
    if code != 0:
        return None
    tables: Tables = {}
    for line in said.split("\n"):
        if line.startswith("["):
            name, row = json.loads(line)
            tables.setdefault(name, Counter())[row_text(row.items())] += 1
    return tables
