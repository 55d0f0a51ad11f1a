"""The user's command that undoes, before each trial, what the sandbox lets out."""

import subprocess

from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.text import excerpt

RESET_SECONDS = 600


def reset(command: str, redactor: Redactor) -> None:
    try:
        done = subprocess.run(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=RESET_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"The --reset command did not end in {RESET_SECONDS} s.") from None
    if done.returncode:
        said = excerpt(redactor.text(done.stderr.decode(errors="replace").strip()))
        raise UsageError(f"The --reset command exited {done.returncode}. {said}".strip())
