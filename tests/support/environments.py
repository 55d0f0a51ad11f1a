"""Virtual environments of their own, for frameworks, siblings and benchmark peers."""

import fcntl
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENTS = ROOT / ".envs"


def environment(name: str, *requirements: str, pip: bool = False) -> Path:
    """The interpreter of a cached environment that holds `requirements` and nothing else.

    `pip` installs with pip, whose settings may lead to a smaller build of PyTorch.
    """
    home = ENVIRONMENTS / name
    python = home / "bin" / "python"
    stamp = home / "requirements.txt"
    wanted = "\n".join(requirements)
    ENVIRONMENTS.mkdir(exist_ok=True)
    with open(ENVIRONMENTS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            uv = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
            subprocess.run([*uv, "venv", "--clear", "-p", sys.executable, home], check=True)
            if requirements:
                install = ["pip", "install", "--compile-bytecode", "-p", python, *requirements]
                by_pip = [sys.executable, "-m", "pip", "-q", "--python", python, "install"]
                subprocess.run([*by_pip, *requirements] if pip else [*uv, *install], check=True)
            stamp.write_text(wanted)
    return python
