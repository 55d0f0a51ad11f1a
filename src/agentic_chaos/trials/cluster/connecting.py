"""Reaching a cluster, and making sure that it can run the agent, before anything real happens."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentic_chaos.process.agent import Agent
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.version import __version__
from agentic_chaos.trials.cluster.worker_calls import checked_on_worker, packed, worker_error

if TYPE_CHECKING:
    from agentic_chaos.trials.cluster.coordinator import Cluster

CONNECT_SECONDS = 5


def require_no_credentials(texts: list[str], redactor: Redactor) -> None:
    """`texts` are the command and options, which the workers must be given as they are."""
    for text, redacted in zip(texts, redactor.words(texts), strict=True):
        if text != redacted:
            raise UsageError(
                f"--cluster sends no credential to its workers, and '{redacted[:80]}' holds one. "
                "Put it in the workers' environment instead."
            )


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

    words = [*agent.command, *agent.upstreams, *agent.services, agent.resume or ""]
    require_no_credentials(words, Redactor(agent.environment()))
    hash_seed = agent.environment().get("PYTHONHASHSEED")
    shipped = agent._replace(
        cwd=os.path.abspath(agent.cwd or ""),
        stdin=b"",  # It comes with the recording, or the experiment.
        env=(("PYTHONHASHSEED", hash_seed),) if hash_seed else (),
    )
    # Dask logs a traceback for every connection that breaks. We say what matters in one line.
    with (
        distributed.utils.silence_logging_cmgr(logging.CRITICAL),
        closing(_client(distributed, address)) as client,
    ):
        _check_workers(client, address, shipped)
        yield Cluster(client, shipped, note)


def _client(distributed: Any, address: str) -> Any:
    try:
        distributed.comm.resolve_address(address)  # A client with a bad address cannot be closed.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of versions of packages that trials never use.
            return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(
            f"Cannot reach a Dask scheduler at '{address}' ({error}). "
            "Start one with `dask scheduler`."
        ) from None


def _check_workers(client: Any, address: str, agent: Agent) -> None:
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError:
        raise UsageError(
            f"The cluster has no workers. Start some with `dask worker {address}`."
        ) from None
    replies = client.run(*packed(checked_on_worker, __version__, agent), on_error="return")
    for worker, reply in sorted(replies.items()):
        # A worker that cannot be reached has just died, and the others can do without it.
        if isinstance(reply, BaseException) and not isinstance(reply, OSError):
            raise worker_error(worker, reply)
