"""Where the kernel cannot tell us: notices, and in trials refuses, work that is not HTTP."""

import errno
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from agentic_chaos.in_agent import stack, standard_loop
from agentic_chaos.in_agent.link.client import Link
from agentic_chaos.in_agent.places import Places
from agentic_chaos.intercept.driver import sending
from agentic_chaos.intercept.mcp.command import BEHIND_A_DOOR

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
# The standard library asks about the machine by running programs, and the link is ours.
_EXCUSED = ("platform", "uuid", "ctypes.util", "agentic_chaos.in_agent.link.pool")
# These act from C, where no audit event is raised, so loading one is all that we see of it.
_NATIVE_CLIENTS = ("psycopg", "psycopg2", "MySQLdb", "pyodbc", "duckdb", "pycurl")


class Guard:
    def __init__(self, link: Link, blocking: bool) -> None:
        self._link = link
        self._blocking = blocking
        self._places = Places(os.environ["TMPDIR"] if blocking else None)
        self._reported: set[tuple[str, str, str]] = set()

    def install(self) -> None:
        watched: dict[str, Callable[..., None]] = {
            "open": lambda path, _, flags: self._file(path) if flags & _WRITING else None,
            "os.truncate": lambda path, _: self._file(path),
            "os.remove": self._file,
            "os.rmdir": self._file,
            "shutil.rmtree": self._file,
            "os.rename": self._rename,
            "os.link": lambda _, path, __, folder: self._file(path, folder),
            "os.symlink": lambda _, path, folder: self._file(path, folder),
            "os.mkdir": lambda path, _, at: None if os.path.isdir(path) else self._file(path, at),
            "sqlite3.connect": self._database,
            "subprocess.Popen": lambda _, words, __, env: self._program(words, env),
            "os.posix_spawn": lambda _, words, env: self._program(words, env),
            "os.exec": lambda _, words, env: self._program(words, env),
            "os.system": self._program,
            "socket.connect": self._socket,
            "socket.sendto": self._socket,
            "import": lambda name, *_: self._library(name),
        }

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in watched:
                watched[event](*arguments)

        sys.addaudithook(audit)
        standard_loop.stand_in_for_uvloop()
        for name in tuple(sys.modules):
            self._library(name)

    def _file(self, path: Any, folder: int | None = None) -> None:
        if isinstance(path, int):
            return  # Judged when it was opened.
        path = os.fsdecode(path)
        if folder not in (None, -1) and not os.path.isabs(path):
            return  # As `rmtree` does it, which has been judged whole.
        if self._places.matter(path := os.path.abspath(path)):
            self._report("file", path)

    def _rename(self, source: Any, target: Any, source_folder: int, target_folder: int) -> None:
        self._file(target, target_folder)
        self._file(source, source_folder)

    def _database(self, name: Any) -> None:
        path = os.fsdecode(name)
        if path.startswith("file:"):
            path, _, options = path.removeprefix("file:").partition("?")
            if {"mode=ro", "mode=memory", "immutable=1"} & set(options.split("&")):
                return
        if path not in ("", ":memory:"):
            self._file(path)

    def _program(self, command: Any, environment: Any = None) -> None:
        whole = isinstance(command, str | bytes | os.PathLike)
        words = [os.fsdecode(word) for word in ([command] if whole else command)]
        if BEHIND_A_DOOR not in (environment or ()):
            self._report("program", " ".join(words))

    def _socket(self, _: Any, address: Any) -> None:
        if sending.get() or _is_excused(sys._getframe()):
            return
        if not isinstance(address, tuple):
            # multiprocessing's fork server listens in a temporary folder that the run has made.
            if not str(address).startswith("/") or self._places.matter(address):
                self._report("socket", str(address))
        elif not self._link.is_inside(*address[:2]):
            self._report("socket", f"{address[0]}:{address[1]}")

    def _library(self, name: str) -> None:
        if name in _NATIVE_CLIENTS:
            self._report("library", name)

    def _report(self, kind: str, target: str) -> None:
        frame = sys._getframe()
        if _is_excused(frame):
            return
        effect = kind, target, stack.origin(frame)
        if effect not in self._reported:
            self._reported.add(effect)
            self._link.tell("effect", *effect, self._blocking)
        if self._blocking:
            message = "agentic-chaos refused this in a trial (see --allow-effects)"
            raise PermissionError(errno.EPERM, message, target)


def _is_excused(frame: FrameType) -> bool:
    return any(stack.module_of(each) in _EXCUSED for each in stack.outwards(frame))
