"""A file's content as rows: the lines of a text, or the rows of each table of a database."""

import shutil
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from hashlib import sha1
from pathlib import Path
from tempfile import TemporaryDirectory

from agentic_chaos.verdict.trace import UNREADABLE

Tables = dict[str, Counter[str]]
"""The rows of each table. A file that is no database has one table, with no name."""

MAX_READ_BYTES = 32 << 20
JOURNALS = ("-wal", "-journal")
_SQLITE = b"SQLite format 3\0"
# Where another key tells the rows apart, this one only numbers them, and REPLACE does so anew.
_SERIAL = """select name from pragma_table_info(:name) where pk and type like 'integer'
  and exists (select * from pragma_index_list(:name) where "unique")
  and not exists (select * from pragma_index_list(:name) where origin = 'pk')"""


def read(path: str, locate: Callable[[str], Path | None]) -> Tables:
    """`locate` gives the file that holds a path's content, or None if there is none."""
    if (file := locate(path)) is None:
        return {}
    status = file.stat()
    if status.st_size > MAX_READ_BYTES:
        return unreadable(f"{status.st_size} {status.st_mtime_ns}".encode())
    content = file.read_bytes()
    journals = {ending: found for ending in JOURNALS if (found := locate(path + ending))}
    if content.startswith(_SQLITE) or (journals and not content):
        try:
            return _read_sqlite(content, journals)
        except sqlite3.Error:
            return unreadable(content)
    if b"\0" in content:
        return unreadable(content)
    # The last line stands for the file itself, which may be empty.
    return {"": Counter([*content.decode(errors="replace").splitlines(), ""])}


def unreadable(content: bytes) -> Tables:
    return {"": Counter([UNREADABLE + sha1(content, usedforsecurity=False).hexdigest()])}


def row_text(row: Iterable[tuple[str, object]]) -> str:
    """A numbered id depends on the order of inserts, and on those that failed."""
    return ", ".join(f"{n}={v}" for n, v in row if not (n.lower() == "id" and isinstance(v, int)))


def _read_sqlite(content: bytes, journals: Mapping[str, Path]) -> Tables:
    """From a copy, since opening a database may change it."""
    tables = {}
    with TemporaryDirectory() as folder:
        Path(folder, "copy").write_bytes(content)
        for ending, journal in journals.items():
            shutil.copyfile(journal, f"{folder}/copy{ending}")
        with closing(sqlite3.connect(f"{folder}/copy")) as database:
            database.text_factory = lambda raw: raw.decode(errors="replace")
            plain = "type = 'table' and rootpage and name not like 'sqlite_%'"
            for (name,) in database.execute(
                f"select name from sqlite_master where {plain}"
            ).fetchall():
                rows = database.execute('select * from "{}"'.format(name.replace('"', '""')))
                columns = [column[0] for column in rows.description]
                serial = {column for (column,) in database.execute(_SERIAL, {"name": name})}
                tables[name] = Counter(
                    row_text(
                        cell for cell in zip(columns, row, strict=True) if cell[0] not in serial
                    )
                    for row in rows
                )
    return tables
