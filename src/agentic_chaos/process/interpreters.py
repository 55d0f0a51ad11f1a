"""Which programs our hooks are sure to run in, before any of their own code."""

import os
import re
import shutil
import sys
from contextlib import suppress

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*[tw]?(?:\.exe)?|py(?:\.exe)?", re.IGNORECASE)
# Installers start a Python script this way where the interpreter's path is long.
_PYTHON_SCRIPT = re.compile(rb"#![^\n]*\b(?:python|pypy)|#!/bin/sh\n'''exec'")


def is_python(program: str, cwd: str | None) -> bool:
    if _PYTHON.fullmatch(os.path.basename(program)) or program == sys.executable:
        return True
    path = os.path.join(cwd or "", program) if os.path.dirname(program) else program
    with suppress(OSError), open(shutil.which(path) or path, "rb") as file:
        return bool(_PYTHON_SCRIPT.match(file.read(512)))
    return False


def is_node(program: str) -> bool:
    return os.name == "posix" and os.path.basename(program) in ("node", "nodejs")


def is_hooked(program: str, cwd: str | None) -> bool:
    return is_node(program) or is_python(program, cwd)
