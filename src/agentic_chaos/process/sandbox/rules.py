"""What becomes of each system call that could change something outside the run."""

import errno
import os
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from agentic_chaos.in_agent.places import Places
from agentic_chaos.intercept.mcp.command import BEHIND_A_DOOR
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.ending import SideEffect
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.sandbox import layers
from agentic_chaos.process.sandbox.listeners import is_local, listeners_at
from agentic_chaos.process.sandbox.syscalls import PATHS, Syscall

_DNS, _DISCARD = 53, 9
# The C library asks these about hosts and users, and hands them its log lines.
_SYSTEM_SERVICES = (
    *("/run/nscd/", "/run/systemd/resolve/", "/run/systemd/userdb/", "/run/avahi-daemon/"),
    *("/var/lib/sss/pipes/", "/run/nslcd/", "/run/systemd/journal/", "/dev/log"),
)


class Network(Protocol):
    def divert(self, call: Syscall, address: tuple[str, int], *, read: bool) -> int | None:
        """Bring the connection to us. Unless it is to be `read`, it is passed on as it is."""


class Rules:
    """For one run. Without a `network`, which only the private level has, nothing is diverted."""

    def __init__(
        self, mode: Mode, places: Places, notices: Notices, network: Network | None
    ) -> None:
        self.our_ports: set[int] = set()
        self.checking = False
        """They are for the user's check, which may go where it likes."""
        self._mode = mode
        self._places = places
        self._notices = notices
        self._network = network
        self._own: set[int | str] = set()
        """Where the run itself listens: sockets' inodes, and Unix sockets' paths."""

    def decide(self, call: Syscall) -> int | None:
        """An error number, 0 if we have done the call's work, or None to let it go ahead."""
        try:
            return self._file(call, call.paths()) if call.name in PATHS else self._socket(call)
        except (OSError, ValueError, OverflowError):
            # Its arguments are bad or its process is gone, unless it hides them from us.
            return errno.EACCES if self._mode.refuses else None

    def _file(self, call: Syscall, paths: list[str]) -> int | None:
        if not self._mode.is_trial and call.has_variable(BEHIND_A_DOOR):
            self._notices.served.update(map(os.path.normpath, paths))
        for path in filter(self._places.matter, paths):
            if not (_is_futile(call, path) or self._admit(call, "file", os.path.normpath(path))):
                return errno.EACCES
        if self._network and call.name.startswith("rename") and not self._places.matter(paths[0]):
            layers.make_movable(Path(call.process, "root"), paths[0])
        return None

    def _socket(self, call: Syscall) -> int | None:
        if call.name == "listen":
            self._own.add(call.socket_inode)
            # Docker lends no socket. Python's hooks and the wait for a service still tell.
            with suppress(OSError), call.borrow_socket() as theirs:
                if isinstance(at := theirs.getsockname(), tuple) and not self.checking:
                    theirs.listen()  # So that it is true by the time that anyone hears of it.
                    self._notices.inside.add(at[:2])
            return None
        address = call.address()
        if isinstance(address, str):
            return self._unix(call, address if address[0] == "\0" else os.path.realpath(address))
        if address is None or call.name == "bind" or address[1] == _DNS:
            return None
        if call.name != "connect":
            sent = self._admit(call, "socket", _spelled(address))
            return None if sent else errno.ENETUNREACH
        return self._connection(call, address) if call.is_tcp else self._datagrams(call, address)

    def _connection(self, call: Syscall, address: tuple[str, int]) -> int | None:
        local, mode = is_local(address[0]), self._mode
        if local and address[1] in self.our_ports:
            return None
        if local and self._own and self._listens_at(call, address):
            self._notices.inside.reached = True
            return None
        free = self._is_free(call)
        if free and not (self._network and mode.is_trial):
            return None
        recorded = self._network and not free and address[1] in mode.recorded_ports
        if local and not (recorded or listeners_at(*address)):
            return errno.ECONNREFUSED if mode.is_trial else None
        if self._network:
            return self._network.divert(call, address, read=not free)
        return None if self._admit(call, "socket", _spelled(address)) else errno.EACCES

    def _listens_at(self, call: Syscall, address: tuple[str, int]) -> bool:
        if self._network and self._mode.is_trial and self._notices.inside.holds(*address):
            return True  # Nothing else can listen in its network, and the tables are slow to read.
        return bool(self._own & listeners_at(*address, call.process))

    def _datagrams(self, call: Syscall, address: tuple[str, int]) -> int | None:
        """Connecting sends nothing, and is how programs learn their own address."""
        if not (self._network and self._mode.is_trial):
            return errno.ENETUNREACH if self._mode.refuses else None
        if is_local(address[0]) or ":" in address[0]:
            return None
        with call.borrow_socket() as theirs:
            return theirs.connect_ex(("127.0.0.1", _DISCARD))

    def _unix(self, call: Syscall, path: str) -> int | None:
        if call.name == "bind":
            self._own.add(path)
            return None if path[0] == "\0" else self._file(call, [path])
        self._notices.inside.reached |= path in self._own
        if path in self._own or not (path[0] == "\0" or os.path.exists(path)):
            return None
        free = path.startswith(_SYSTEM_SERVICES) or self._is_free(call)
        if not (free or self._admit(call, "socket", path.replace("\0", "@"))):
            return errno.EACCES
        if self._network is None or call.name != "connect":
            return None
        with call.borrow_socket() as theirs:  # Through an overlay, the path leads nowhere.
            return theirs.connect_ex(path)

    def _is_free(self, call: Syscall) -> bool:
        """Whether the connection is for a call that the engine has seen, and has let out."""
        dialled = call.socket_inode in self._notices.dialled
        return dialled or self.checking or call.has_variable(BEHIND_A_DOOR)

    def _admit(self, call: Syscall, kind: str, target: str) -> bool:
        """Notes work that the sandbox cannot contain, and says whether it may go ahead."""
        mode = self._mode
        if self.checking or call.has_variable(BEHIND_A_DOOR):
            return True
        self._notices.note(SideEffect(kind, target, call.program, mode.refuses))
        return not mode.refuses


def _is_futile(call: Syscall, path: str) -> bool:
    """Whether it will fail in any case. Programs try such things to learn what is there."""
    exists = os.path.lexists(f"{call.process}/root{path}")
    if call.name.startswith("mkdir" if exists else ("unlink", "rmdir")):
        return True
    return call.name.startswith("open") and os.path.exists(path) and not os.access(path, os.W_OK)


def _spelled(address: tuple[str, int]) -> str:
    return f"[{address[0]}]:{address[1]}" if ":" in address[0] else f"{address[0]}:{address[1]}"
