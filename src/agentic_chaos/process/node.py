"""The environment that puts our hook into every Node process under a command."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress

from agentic_chaos.in_agent import variables
from agentic_chaos.in_agent.link import discovery
from agentic_chaos.process.processes import POSIX

_FOLDER = os.path.join(os.path.dirname(os.path.abspath(variables.__file__)), "node")


def node_variables(environment: Mapping[str, str], *, wrapped: bool) -> dict[str, str]:
    """A command that is `wrapped`, as by `npm start`, may set NODE_OPTIONS anew on its way."""
    if not POSIX:
        return {}  # The hook needs sockets that are file descriptors.
    hook = f"--require {json.dumps(os.path.join(_FOLDER, 'boot.cjs'), ensure_ascii=False)}"
    added = {
        "NODE_OPTIONS": f"{hook} {environment.get('NODE_OPTIONS', '')}".rstrip(),
        # npm's look for a newer npm would pass for a call of the agent's.
        "npm_config_update_notifier": "false",
    }
    if "NODE_COMPILE_CACHE" not in environment:
        with suppress(OSError):
            added["NODE_COMPILE_CACHE"] = os.path.join(discovery.folder(), "node-compile-cache")
    if wrapped and shutil.which("node", path=(path := environment.get("PATH", os.defpath))):
        added[variables.NODE_HOOK] = hook
        added["PATH"] = os.pathsep.join((os.path.join(_FOLDER, "bin"), path))
    return added


def defer_certificates(environment: dict[str, str]) -> None:
    """Node would read them all as it starts, which takes longer than the rest of its start."""
    if path := environment.pop("NODE_EXTRA_CA_CERTS", None):
        environment[variables.NODE_CERTIFICATES] = path
