"""Recognising a crash from outside, where no hook of ours could report it."""

import os
import re
import signal

from agentic_chaos.process.ending import Crash

_FATAL_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP")
_TAIL_CHARACTERS = 64_000
_LIBRARY = re.compile(r"site-packages|dist-packages|[/\\]lib[/\\]python|^<|/pkg/mod/|/go/src/")
_PYTHON_START = "Traceback (most recent call last):\n"
_PYTHON_ERROR = re.compile(r"(?m)^[ |]*?(?:\| |^)([A-Za-z_][\w.]*)(?:: (.*))?$")
_PYTHON_FRAME = re.compile(r'File "(.+)", line (\d+)')
_GO_PANIC = re.compile(r"(?m)^(panic|fatal error): (.*)\n(?:.*\n){1,8}?goroutine \d+ .*\[")
_GO_FRAME = re.compile(r"(?m)^\t(\S+\.go):(\d+)")


def fatal_signal(exit_code: int) -> Crash | None:
    for name in _FATAL_SIGNALS:
        number = getattr(signal, name, None)
        if number and exit_code == -number:
            return Crash(name, signal.strsignal(number) or "", (), "")
    return None


def crash_in(stderr: str, exit_code: int) -> Crash | None:
    """The crash that `stderr` ends with. A traceback that was only logged is followed by more."""
    tail = stderr[-_TAIL_CHARACTERS:].replace("\r\n", "\n")
    return _go(tail) or (_python(tail) if exit_code == 1 else None)


def _python(stderr: str) -> Crash | None:
    _, found, rest = stderr.rpartition(_PYTHON_START)
    error = _PYTHON_ERROR.search(rest) if found else None
    if error is None:
        return None
    frames = _PYTHON_FRAME.findall(rest[: error.start()])
    trailing = rest[error.end() :].strip(" \n+-")
    # An exception that nothing caught has come all the way up to the module's own code. If it
    # was caught just there, only the agent's parting words tell: they follow the message.
    grouped = error[0].startswith(" ")
    outermost = rest.partition("\n")[0].endswith(("in <module>", "in _run_module_as_main"))
    multiline = error[2] and trailing and re.search(r"(?m)^\s", trailing)
    if not grouped and (not outermost or (trailing and not multiline)):
        return None
    return Crash(error[1].rpartition(".")[2], error[2] or "", _own(frames[::-1]), found + rest)


def _go(stderr: str) -> Crash | None:
    panic = _GO_PANIC.search(stderr)
    if panic is None:
        return None
    report = stderr[panic.start() :]
    return Crash(panic[1], panic[2], _own(_GO_FRAME.findall(report)), report)


def _own(innermost_first: list[tuple[str, str]]) -> tuple[str, ...]:
    own = (each for each in innermost_first if not _LIBRARY.search(each[0]))
    return tuple(dict.fromkeys(f"{os.path.basename(path)}:{line}" for path, line in own))
