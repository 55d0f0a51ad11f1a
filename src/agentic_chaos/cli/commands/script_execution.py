"""Running a Python file in this process, as `python FILE ARGUMENTS` would."""

import runpy
import sys
import threading
from collections.abc import Sequence
from pathlib import Path


def execute(script: Path, arguments: Sequence[str]) -> BaseException | None:
    """Returns what escaped the script, unless that was a successful exit."""
    outer = sys.argv, sys.path
    sys.argv = [str(script), *arguments]
    sys.path = [str(script.resolve().parent), *sys.path]
    earlier_threads = set(threading.enumerate())
    escaped: BaseException | None = None
    try:
        try:
            runpy.run_path(str(script.absolute()), run_name="__main__")
        except KeyboardInterrupt:
            raise
        except SystemExit as exit:
            escaped = None if exit.code in (None, 0) else exit
        except BaseException as error:
            escaped = error
        while working := list(filter(_is_working, set(threading.enumerate()) - earlier_threads)):
            working[0].join()
    except KeyboardInterrupt as interrupt:
        escaped = interrupt
    finally:
        sys.argv, sys.path = outer
    return escaped


def _is_working(thread: threading.Thread) -> bool:
    """Whether Python would wait for it. A pool's idle threads end only when Python itself does."""
    owner = getattr(thread, "_target", None) or type(thread)
    pooled = str(getattr(owner, "__module__", "")).startswith("concurrent.futures")
    return thread.is_alive() and not thread.daemon and not pooled
