"""Reaching a cluster, and making sure that it can run the agent, before anything real happens."""

import logging
import os
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentic_chaos.process.agent import Agent
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.version import __version__

if TYPE_CHECKING:
    from agentic_chaos.trials.cluster.coordinator import Cluster

CONNECT_SECONDS = 5


class _Call:
    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def packed(function: Callable[..., Any], *arguments: Any) -> tuple[Callable[..., Any], bytes]:
    """A call in a form that only a worker opens, so that the scheduler needs nothing of ours."""
    return pickle.loads, pickle.dumps(_Call(function, arguments))


def require_no_credentials(texts: list[str], redactor: Redactor) -> None:
    """`texts` are the command and options, which the workers must be given as they are."""
    for text, redacted in zip(texts, redactor.words(texts), strict=True):
        if text != redacted:
            raise UsageError(
                f"--cluster sends no credential to its workers, and '{redacted[:80]}' holds one. "
                "Put it in the workers' environment instead."
            )


def on_worker(address: str, error: BaseException) -> UsageError:
    if isinstance(error, ModuleNotFoundError) and "agentic_chaos" in (error.name or ""):
        return UsageError(f"Worker {address} lacks agentic-chaos {__version__}. Install it there.")
    said = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
    return UsageError(f"Worker {address} cannot run the agent. {said}")


@contextmanager
def connect(address: str, agent: Agent, note: Callable[[str], None]) -> Iterator["Cluster"]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise UsageError(
            "--cluster needs Dask. Install agentic-chaos with its `cluster` extra, "
            "or: pip install distributed"
        ) from None
    from agentic_chaos.trials.cluster.coordinator import Cluster

    words = [*agent.command, *agent.upstreams, agent.stdin.decode(errors="replace")]
    require_no_credentials(words, Redactor(agent.environment()))
    hash_seed = agent.environment().get("PYTHONHASHSEED")
    shipped = agent._replace(
        cwd=os.path.abspath(agent.cwd or ""),
        env=(("PYTHONHASHSEED", hash_seed),) if hash_seed else (),
    )
    # Dask logs a traceback for every connection that breaks. We say what matters in one line.
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL), _client(address) as client:
        _check_workers(client, address, shipped)
        yield Cluster(client, shipped, note)


def _client(address: str) -> AbstractContextManager[Any]:
    distributed = import_module("distributed")
    try:
        distributed.comm.resolve_address(address)  # A client with a bad address cannot be closed.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of versions of packages that trials never use.
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(
            f"Cannot reach a Dask scheduler at '{address}' ({error}). "
            "Start one with `dask scheduler`."
        ) from None
    return closing(client)


def _check_workers(client: Any, address: str, agent: Agent) -> None:
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError:
        raise UsageError(
            f"The cluster has no workers. Start some with `dask worker {address}`."
        ) from None
    replies = client.run(*packed(check_here, __version__, agent), on_error="return")
    for worker, reply in sorted(replies.items()):
        # A worker that cannot be reached has just died, and the others can do without it.
        if isinstance(reply, BaseException) and not isinstance(reply, OSError):
            raise on_worker(worker, reply)


def check_here(version: str, agent: Agent) -> Agent:
    """On a worker: the agent in the coordinator's folder if there is one, else in the worker's."""
    if version != __version__:
        raise UsageError(f"It has agentic-chaos {__version__}, and needs {version}.")
    here = agent if agent.cwd and os.path.isdir(agent.cwd) else agent._replace(cwd=None)
    here.check()
    return here
