"""Notices, and in trials refuses, the agent's work that is not HTTP and so cannot be replayed."""

import errno
import os
import sys
from collections.abc import Callable
from functools import partial, wraps
from types import ModuleType
from typing import Any

from agentic_chaos.in_agent import stack, standard_loop, variables
from agentic_chaos.in_agent.cause import Cause
from agentic_chaos.in_agent.link.client import Link
from agentic_chaos.in_agent.places import Places
from agentic_chaos.intercept.on_import import when_imported

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_MCP_SERVER = "AGENTIC_CHAOS_MCP_SERVER"
_PROBES = frozenset({"uname", "lsb_release", "ldconfig", "sw_vers", "sysctl", "nvidia-smi"})
_GIT_PROBES = frozenset({"version", "rev-parse", "describe", "rev-list", "show-ref"})
# These connect from C, where no audit event is raised.
_NATIVE_CLIENTS = (
    "psycopg2:connect",
    "psycopg.connection:Connection._connect_gen",
    "psycopg.connection_async:AsyncConnection._connect_gen",
    "MySQLdb.connections:Connection.__init__",
    "pyodbc:connect",
    "grpc:secure_channel",
    "grpc:insecure_channel",
    "grpc.aio:secure_channel",
    "grpc.aio:insecure_channel",
)


class Guard:
    def __init__(self, link: Link, blocking: bool) -> None:
        self._link = link
        self._blocking = blocking
        self._places = Places()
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
            "os.mkdir": lambda path, *_: self._places.note_folder(path),
            "tempfile.mkstemp": self._places.note_temporary,
            "tempfile.mkdtemp": self._places.note_temporary,
            "sqlite3.connect": self._database,
            "subprocess.Popen": lambda _, words, __, env: self._program(words, env),
            "os.posix_spawn": lambda _, words, env: self._program(words, env),
            "os.exec": self._exec,
            "os.system": self._program,
            "socket.connect": self._socket,
            "socket.sendto": self._socket,
        }

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in watched:
                watched[event](*arguments)

        sys.addaudithook(audit)
        standard_loop.stand_in_for_uvloop()
        for client in _NATIVE_CLIENTS:
            module, _, name = client.partition(":")
            when_imported(module, partial(self._watch_native, name))

    def _file(self, path: Any, folder: int | None = None, kind: str = "file") -> None:
        if isinstance(path, int):
            return  # Judged when it was opened.
        path = os.fsdecode(path)
        if folder not in (None, -1) and not os.path.isabs(path):
            return  # As `rmtree` does it, which has been judged whole.
        path, cause = os.path.abspath(path), Cause()
        if cause.is_upkeep() or cause.is_logger():
            return
        if self._places.matter(path, cause.by_library):
            self._report(kind, path, cause)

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
            self._file(path, kind="database")

    def _program(self, command: Any, environment: Any = None) -> None:
        whole = isinstance(command, str | bytes | os.PathLike)
        words = os.fsdecode(command).split() if whole else [os.fsdecode(word) for word in command]
        cause = Cause()
        if _MCP_SERVER in (environment or ()) or _is_mcp_wrapper(words) or cause.is_upkeep():
            return
        if not (cause.by_library and _is_probe(words)):
            self._report("program", " ".join(words), cause)

    def _exec(self, _: Any, words: Any, environment: Any) -> None:
        # A script that restarts itself in another Python is still the agent, if it keeps our hooks.
        names = {os.fsdecode(name) for name in (os.environ if environment is None else environment)}
        is_python = os.path.basename(os.fsdecode(words[0])).startswith("python")
        if not (is_python and {variables.LINK, "PYTHONPATH"} <= names):
            self._program(words, environment)

    def _socket(self, _: Any, address: Any) -> None:
        cause = Cause()
        if not (cause.is_door() or cause.is_upkeep()):
            target = f"{address[0]}:{address[1]}" if isinstance(address, tuple) else str(address)
            self._report("socket", target, cause)

    def _watch_native(self, name: str, module: ModuleType) -> None:
        outer, _, attribute = name.rpartition(".")
        owner = getattr(module, outer, None) if outer else module
        original = vars(owner).get(attribute) if owner else None
        function = getattr(original, "__func__", original)
        if function is None:
            return

        @wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if not (cause := Cause()).is_upkeep():
                self._report("socket", module.__name__.partition(".")[0], cause)
            return function(*args, **kwargs)

        is_classmethod = isinstance(original, classmethod)
        setattr(owner, attribute, classmethod(watched) if is_classmethod else watched)

    def _report(self, kind: str, target: str, cause: Cause) -> None:
        effect = kind, target, stack.origin(cause.frame)
        if effect not in self._reported:
            self._reported.add(effect)
            self._link.tell("effect", *effect, self._blocking)
        if self._blocking:
            message = "agentic-chaos refused this in a trial (see --allow-effects)"
            raise PermissionError(errno.EPERM, message, target)


def _is_mcp_wrapper(words: list[str]) -> bool:
    before = words[: words.index("mcp")] if "mcp" in words else ()
    return any(os.path.basename(w).startswith(("agentic-chaos", "agentic_chaos")) for w in before)


def _is_probe(words: list[str]) -> bool:
    if words[1:2] == ["-c"] and len(words) == 3:
        if any(operator in words[2] for operator in ";&|><`$\n"):
            return False
        words = words[2].split()
    program, *arguments = words or [""]
    program = os.path.basename(program)
    if program == "git" and _GIT_PROBES.intersection(arguments[:1]):
        return True
    return program in _PROBES or arguments == ["--version"]
