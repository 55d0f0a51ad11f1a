"""A pytest plugin. A clean run says which test is running, and a trial runs one test alone."""

import os
import reprlib
import shutil
import sys
import tempfile
import traceback
import uuid
from collections.abc import Iterator
from types import FrameType
from typing import Any

import pytest

from agentic_chaos.in_agent import pytest_loading, stack, variables
from agentic_chaos.in_agent.link import client

_running = ""


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    pytest_loading.restore_options()
    options = vars(config.option)
    # Calls are told apart by the test that is running, so tests must not overlap.
    options.update(numprocesses=0, dist="no", tx=[])
    if (test := os.environ.get(variables.TEST)) is not None:
        options.update(tbstyle="no", no_summary=True, no_header=True, xmlpath=None, reruns=0)
        file = config.rootpath / test.partition("::")[0]
        config.args = [str(file)] if file.is_file() else config.args


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> None:
    pytest_loading.after_collection()
    # In pytest's usual root, `tmp_path` would change files that were there before the run.
    os.mkdir(root := os.path.join(tempfile.gettempdir(), uuid.uuid4().hex), 0o700)
    if "disposable" not in variables.hooks():  # Else it stays, so that writes there are judged.
        session.config.add_cleanup(lambda: shutil.rmtree(root, ignore_errors=True))
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", root)
    if (test := os.environ.pop(variables.TEST, None)) is not None:
        session.items = [item for item in session.items if item.nodeid == test]
        if not session.items:
            pytest.exit(f"There is no test {test}.", pytest.ExitCode.USAGE_ERROR)
        session.config.pluginmanager.register(_Alone())


def pytest_sessionstart(session: pytest.Session) -> None:
    if cache := getattr(session.config, "cache", None):
        # What pytest notes of a session is none of the agent's work, so it stays in memory.
        noted: dict[str, object] = {}
        stored = cache.get
        cache.set, cache.get = (
            noted.__setitem__,
            lambda key, default: noted.get(key, stored(key, default)),
        )
    _say("")


def pytest_runtest_logstart(nodeid: str) -> None:
    global _running
    _running = nodeid
    _say(nodeid)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.skipped:  # An expected failure, too.
        _tell(None, report.nodeid)


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef: Any) -> Iterator[None]:
    """What a wider fixture does is for every test, though one test's turn includes it."""
    is_shared = fixturedef.scope != "function"
    if is_shared:
        _say("")
    yield
    if is_shared:
        _say(_running)
        fixturedef.addfinalizer(lambda: _say(""))


def pytest_fixture_post_finalizer(fixturedef: Any) -> None:
    if fixturedef.scope != "function":
        _say(_running)


def pytest_sessionfinish() -> None:
    _say("")


class _Alone:
    """Ends the process as a script would: a failed assertion is a mark, and errors escape."""

    _error: BaseException | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self) -> Iterator[None]:
        _say("")
        yield
        _say(_running)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        _say("")

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        self._error = self._error or (call.excinfo.value if call.excinfo else None)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._error = excinfo.value

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        error = self._error
        if error is None or (frame := _asserting_frame(error)):
            if error and frame:
                _show_values(frame)
            said = str(error).partition("\n")[0] if error else ""
            client.mark(error is None, said)
            session.exitstatus, self._error = pytest.ExitCode.OK, None

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if isinstance(self._error, pytest.skip.Exception):
            sys.exit(f"The test was skipped: {self._error}")
        if self._error:
            raise self._error


def _asserting_frame(error: BaseException) -> FrameType | None:
    """The test's own frame, if `error` is its verdict. An `assert` in the agent's code is not."""
    own = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if stack.is_own(frame)]
    if not (own and isinstance(error, AssertionError | pytest.fail.Exception)):
        return None
    # pytest rewrites the assertions of tests and of their helpers, and leaves this name behind.
    return own[-1] if "@pytest_ar" in own[-1].f_globals or own[-1] is own[0] else None


def _show_values(frame: FrameType) -> None:
    """What the agent returned to the test is its answer, and may tell of the failure."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = 2000
    short.maxdict = short.maxlist = short.maxtuple = 50
    for name, value in frame.f_locals.items():
        if name.isidentifier():
            print(f"{name} = {short.repr(value)}")


def _say(test: str) -> None:
    _tell(test, None)


def _tell(running: str | None, skipped: str | None) -> None:
    client.link_to(os.environ[variables.LINK]).tell("test", running, skipped)
