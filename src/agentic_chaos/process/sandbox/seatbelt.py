"""The confined level on macOS. Seatbelt denies in silence, so the audit hooks do the telling."""

import json
import socket
import subprocess
from collections.abc import Iterable

from agentic_chaos.process.agent import Mode
from agentic_chaos.process.cell import Cell, Program, Stdio
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.processes import Process
from agentic_chaos.process.sandbox.hooked import Sandbox, ScratchCell, hooked

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"


def profile(scratch: str, ports: Iterable[int]) -> str:
    """Seatbelt can tell connections apart only by their port."""
    remotes = "".join(f' (remote tcp "*:{port}")' for port in sorted(ports))
    return (
        "(version 1) (allow default) (deny file-write*) (deny network-outbound)"
        f' (allow file-write* (subpath {json.dumps(scratch, ensure_ascii=False)}) (subpath "/dev"))'
        f' (allow network-outbound (literal "/private/var/run/mDNSResponder"){remotes})'
    )


class _SeatbeltCell(ScratchCell):
    def __init__(self, mode: Mode) -> None:
        super().__init__(mode)
        self._ports = {443, *mode.recorded_ports}

    def listener(self) -> socket.socket:
        listener = super().listener()
        self._ports.add(listener.getsockname()[1])
        return listener

    def spawn(
        self, program: Program, stdio: Stdio, own_group: bool, inherited: int | None = None
    ) -> Process:
        if self.scratch:
            command = [_SANDBOX_EXEC, "-p", profile(self.scratch, self._ports), *program.command]
            program = program._replace(command=command)
        return super().spawn(program, stdio, own_group, inherited)


class Seatbelt(Sandbox):
    level = "confined"

    def __init__(self) -> None:
        super().__init__()
        command = [_SANDBOX_EXEC, "-p", profile("/var/empty", [443]), "/usr/bin/true"]
        tried = subprocess.run(command, capture_output=True, text=True)
        if tried.returncode:
            raise OSError(tried.stderr.strip())

    def cell(self, mode: Mode, notices: Notices, listeners: int) -> Cell:
        return hooked(_SeatbeltCell(mode), mode, notices)
