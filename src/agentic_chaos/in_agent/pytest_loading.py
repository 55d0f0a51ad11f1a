"""Has pytest load `pytest_hooks`, if this process turns out to be pytest."""

import os
from collections.abc import Callable
from functools import cache

from agentic_chaos.in_agent import variables
from agentic_chaos.intercept.on_import import when_imported

_OPTIONS = "PYTEST_ADDOPTS"

after_collection: Callable[[], None] = lambda: None  # noqa: E731
"""In the warm process this serves forks, and returns in each."""

_users_own: list[str | None] = []


@cache
def load_with_pytest() -> None:
    when_imported("pytest", _add_options)


def restore_options() -> None:
    """Once pytest has read them. A pytest that a test starts is none of ours."""
    for options in _users_own:
        os.environ.pop(_OPTIONS) if options is None else os.environ.update({_OPTIONS: options})
    _users_own.clear()


def _add_options(_: object) -> None:
    _users_own.append(own := os.environ.get(_OPTIONS))
    capture = " --capture=no" * (variables.TEST in os.environ)
    os.environ[_OPTIONS] = f"{own or ''} -p agentic_chaos.in_agent.pytest_hooks{capture}"
