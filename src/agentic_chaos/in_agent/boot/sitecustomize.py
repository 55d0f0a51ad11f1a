"""Python runs this at start-up, because the launcher has put its folder on PYTHONPATH.

Any Python may meet it, however old, so its syntax is the oldest there is.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_HOME = os.path.dirname(os.path.dirname(os.path.dirname(_HERE)))


class _OurPackages:
    """Finds our two packages, and nothing else of what is installed beside them."""

    @staticmethod
    def find_spec(name, path=None, target=None):  # type: ignore[no-untyped-def]
        if name not in ("agentic_chaos", "agentgauntlet"):
            return None
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, [_HOME])


def _run_agents_own():  # type: ignore[no-untyped-def]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
if sys.hexversion < 0x030A0000:
    _run_agents_own()  # type: ignore[no-untyped-call]
else:
    sys.meta_path.insert(0, _OurPackages)
    from agentic_chaos.in_agent import start

    _hooks = start.start()
    try:
        _run_agents_own()  # type: ignore[no-untyped-call]
    finally:
        start.serve_forks_if_asked(_hooks)
