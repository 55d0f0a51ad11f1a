"""Runs the program on Python's command line in this process, and exits without tearing down."""

import atexit
import gc
import io
import os
import runpy
import signal
import sys
import threading
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any, NoReturn

_frozen_files: list[Any] = []


def first_path_entry() -> list[str]:
    """What Python would have put at the front of sys.path, had its start-up gone on."""
    entry = sys.argv[0]
    if getattr(sys.flags, "safe_path", False):
        return []
    return [{"-c": "", "-m": os.getcwd()}.get(entry, os.path.dirname(os.path.realpath(entry)))]


def run_as_python_would() -> NoReturn:
    """Run the script, module or -c string, and exit. `stack.outwards` knows this name."""
    main = vars(sys.modules["__main__"])
    entry, status = sys.argv[0], 0
    try:
        if entry == "-m":
            runpy._run_module_as_main(_option_value("m"))  # type: ignore[attr-defined]
        elif entry == "-c":
            exec(compile(_command(), "<string>", "exec", dont_inherit=True), main)
        else:
            path = os.path.join(os.getcwd(), entry)
            loader = SourceFileLoader("__main__", path)
            main.update(__file__=path, __cached__=None, __loader__=loader)
            exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), main)
    except SystemExit as request:
        status = _status(request.code)
    except BaseException as error:
        status = _show_uncaught(error)
    try:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        _flush_files()
    finally:
        if status == -signal.SIGINT:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        os._exit(status)


def _command() -> str:
    if sys.version_info >= (3, 14):
        from textwrap import dedent

        return dedent(_option_value("c"))
    return _option_value("c")


def _option_value(letter: str) -> str:
    words = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
    stands_alone = words[-2].startswith("-") and words[-2].endswith(letter)
    return words[-1] if stands_alone else words[-1].partition(letter)[2]


def _status(code: Any) -> int:
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    print(code, file=sys.stderr)
    return 1


def _show_uncaught(error: BaseException) -> int:
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
    details = type(error), error, error.__traceback__
    sys.last_type, sys.last_value, sys.last_traceback = details
    try:
        sys.excepthook(*details)
    except SystemExit as request:
        return _status(request.code)
    except BaseException:
        sys.__excepthook__(*details)
    return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1


def freeze() -> None:
    """Keeps the collector off today's objects, since each that a fork touches is copied."""
    _frozen_files.extend(_files())
    gc.freeze()


def _files() -> list[Any]:
    kinds = io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom
    return [each for each in gc.get_objects() if type(each) in kinds]


def _flush_files() -> None:
    """Teardown would have closed the files left open."""
    for file in (sys.stdout, sys.stderr, *_frozen_files, *_files()):
        with suppress(Exception):
            file.flush()
