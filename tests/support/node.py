"""Cached Node projects, for tests and examples in JavaScript."""

import fcntl
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.environments import ENVIRONMENTS

SDKS = ("ai@6.0.347", "@ai-sdk/openai@3", "openai@6.49.0", "zod@4")
TOOLS = (
    *("axios@1", "got@14", "https-proxy-agent@7", "node-fetch@3", "undici@7", "ws@8"),
    *("@modelcontextprotocol/sdk@1", "express@5", "fastify@5", "tsx@4", "zod@4"),
)


def node_project(name: str = "node", packages=SDKS, node: str | None = None) -> Path:
    """A folder whose node_modules holds `packages`. Scripts must lie inside it to import them.

    `node` asks for a version of Node from conda-forge, which lands in the folder's runtime/bin.
    """
    needed = "micromamba" if node else "npm"
    if not shutil.which(needed):
        import pytest

        pytest.skip(f"needs {needed}")
    home = ENVIRONMENTS / name
    with _stale(home, "\n".join([*packages, node or ""])) as stale:
        if stale:
            if node:
                create = ["micromamba", "create", "-qy", "-c", "conda-forge"]
                subprocess.run([*create, "-p", home / "runtime", f"nodejs={node}"], check=True)
            (home / "package.json").write_text('{"private": true, "type": "module"}\n')
            install = ["npm", "install", "--no-audit", "--no-fund", "--loglevel=error", *packages]
            subprocess.run(install, cwd=home, env=os.environ | {"PATH": path_in(home)}, check=True)
    return home


def path_in(project: Path) -> str:
    """A PATH that finds the project's own Node and commands first."""
    folders = [project / "runtime" / "bin", project / "node_modules" / ".bin", os.environ["PATH"]]
    return os.pathsep.join(map(str, folders))


@contextmanager
def _stale(home, wanted):
    stamp = home / "packages.txt"
    ENVIRONMENTS.mkdir(exist_ok=True)
    with open(ENVIRONMENTS / f"{home.name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stale = not stamp.exists() or stamp.read_text() != wanted
        if stale:
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir()
        yield stale
        if stale:
            stamp.write_text(wanted)
