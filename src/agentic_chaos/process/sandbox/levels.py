"""Finds the best sandbox that this machine gives, by trying each."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import get_args

from agentic_chaos.process.agent import Agent
from agentic_chaos.process.processes import LINUX
from agentic_chaos.process.sandbox.hooked import Level, Sandbox
from agentic_chaos.support.errors import UsageError

VARIABLE = "AGENTIC_CHAOS_SANDBOX"

# Each setting with the value at which it forbids user namespaces, and one that allows them.
_SETTINGS = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)
_DOCKER = " ".join(f"--security-opt {o}=unconfined" for o in ("seccomp", "apparmor", "systempaths"))


def open_sandbox(agent: Agent, note: Callable[[str], None]) -> Sandbox:
    highest = (os.environ.get(VARIABLE) or "private").strip().lower()
    if highest not in get_args(Level):
        raise UsageError(f"{VARIABLE} must be private, confined or none, not '{highest}'.")
    finish_landings(note)
    advice = f"For private, unset {VARIABLE}."
    if highest == "private" and not LINUX:
        advice = "For private, run it on Linux."
    elif highest == "private":
        try:
            from agentic_chaos.process.sandbox.private import Private

            return Private(agent, note)
        except OSError as error:
            advice = _advice(error)
    sandbox = (_confined() if highest != "none" else None) or Sandbox()
    sandbox.advice = advice
    return sandbox


def finish_landings(note: Callable[[str], None]) -> None:
    if LINUX:
        from agentic_chaos.process.sandbox.states import tidy

        tidy(note)


def _confined() -> Sandbox | None:
    with suppress(OSError):
        if LINUX:
            from agentic_chaos.process.sandbox.confined import Confined

            return Confined()
        from agentic_chaos.process.sandbox.seatbelt import Seatbelt

        return Seatbelt()
    return None


def _advice(error: OSError) -> str:
    if "libseccomp" in str(error):
        return "For private, install libseccomp: apt-get install libseccomp2"
    for name, forbidding, allowing in _SETTINGS:
        with suppress(OSError):
            if Path("/proc/sys", *name.split(".")).read_text().strip() == forbidding:
                return f"For private, run: sudo sysctl -w {name}={allowing}"
    if (
        any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv")))
        and error.errno == errno.EPERM
    ):
        return f"For private, start the container with: {_DOCKER}"
    failure = error.strerror or error
    return f"Private needs Linux 5.13 or later, with user namespaces. Here it fails: {failure}."
