"""Calling our functions on a worker, and saying why one is unfit."""

import os
import pickle
from collections.abc import Callable
from typing import Any

from agentic_chaos.process.agent import Agent
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.version import __version__


class _Call:
    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def packed(function: Callable[..., Any], *arguments: Any) -> tuple[Callable[..., Any], bytes]:
    """A call in a form that only a worker opens, so that the scheduler needs nothing of ours."""
    return pickle.loads, pickle.dumps(_Call(function, arguments))


def worker_error(address: str, error: BaseException) -> UsageError:
    if isinstance(error, ModuleNotFoundError) and "agentic_chaos" in (error.name or ""):
        return UsageError(f"Worker {address} lacks agentic-chaos {__version__}. Install it there.")
    said = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
    return UsageError(f"Worker {address} cannot run the agent. {said}")


def checked_on_worker(version: str, agent: Agent) -> Agent:
    """On a worker: the agent in the coordinator's folder if there is one, else in the worker's."""
    if version != __version__:
        raise UsageError(f"It has agentic-chaos {__version__}, and needs {version}.")
    here = agent if agent.cwd and os.path.isdir(agent.cwd) else agent._replace(cwd=None)
    here.check()
    return here
