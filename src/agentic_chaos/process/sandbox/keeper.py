"""Starts and ends the keeper, which `in_agent.sandbox.keeper` describes."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from agentic_chaos.in_agent.link import frames
from agentic_chaos.process.fork_client import ForkClient
from agentic_chaos.process.processes import kill_tree

_START = (
    f"import sys; sys.path.append({str(Path(__file__).parents[3])!r}); "
    "from agentic_chaos.in_agent.sandbox.keeper import main; main()"
)


class Keeper(ForkClient):
    """With a `shelf`, it makes namespaces and mounts a tmpfs there. Raises OSError if it cannot."""

    def __init__(self, shelf: Path | None) -> None:
        control, theirs = socket.socketpair()
        super().__init__(control)
        self._sockets = [control]
        with theirs:
            arguments = [str(theirs.fileno()), *([str(shelf)] if shelf else [])]
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _START, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.pid = self._process.pid
        try:
            if shelf:
                self._await_step()
                self._map_users()
                frames.send(control, None)
            self._await_step()
        except BaseException:
            self.close()
            raise

    def start_builder(self) -> socket.socket:
        """Returns the socket on which it takes plans."""
        ours, theirs = socket.socketpair()
        self._sockets.append(ours)
        with theirs:
            self.fork({}, [theirs.fileno()]).forget()
        return ours

    def view_of(self, path: Path) -> Path:
        """Where we find what the keeper has at `path`."""
        return Path(f"/proc/{self.pid}/root{path}")

    def close(self) -> None:
        kill_tree(self.pid)
        for each in self._sockets:
            each.close()
        self._process.wait()

    def _await_step(self) -> None:
        if complaint := frames.receive(self._control):
            raise OSError(*complaint)

    def _map_users(self) -> None:
        """Everyone keeps their own number. Only root may bring other users along."""
        process = Path(f"/proc/{self.pid}")
        if os.geteuid():
            (process / "setgroups").write_text("deny")
        for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
            known = map(str.split, Path("/proc/self", name).read_text().splitlines())
            ranges = [(own, 1)] if os.geteuid() else [(first, count) for first, _, count in known]
            (process / name).write_text("".join(f"{n} {n} {count}\n" for n, count in ranges))
