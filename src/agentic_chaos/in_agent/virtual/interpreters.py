"""Where virtual time may run. It leans on the interpreter's internals, which change by release."""

import sys

_NEWEST_TESTED = (3, 14)
"""Raise it together with the versions in `.ci/run`."""


def untested() -> str:
    """This interpreter's name if virtual time has not been tested on it, or else ""."""
    name, version = sys.implementation.name, sys.version_info[:2]
    free_threaded = "t" in getattr(sys, "abiflags", "")
    if name == "cpython" and version <= _NEWEST_TESTED and not free_threaded:
        return ""
    title = {"cpython": "Python", "pypy": "PyPy"}.get(name, name)
    return f"{'free-threaded ' * free_threaded}{title} {version[0]}.{version[1]}"
