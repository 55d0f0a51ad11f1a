"""The workers' side: keeps one coordinator's agent ready for as long as that coordinator wants."""

import asyncio
import os
import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack, suppress
from itertools import count
from typing import Any, NamedTuple, Protocol

import distributed

from agentic_chaos.process.agent import Agent
from agentic_chaos.trials.cluster.worker_calls import checked_on_worker

IDLE = "idle"
# A task costs the scheduler some milliseconds, so quick jobs go in batches of about this long.
BATCH_SECONDS = 0.5

_POLL_SECONDS = 0.2
# An open request is answered now and then, so that no gateway drops it for its silence.
_LISTEN_SECONDS = 30.0

Work = Callable[[Any, Callable[[], None]], Any]
"""As for `Pool`: it gets a job, and a function to call when that job is only waiting."""


class Ask(Protocol):
    def __call__(self, name: str, *arguments: Any) -> Any:
        """Call the coordinator's service of that name. Gives None if the coordinator is gone."""


Opener = Callable[[Agent, Ask], AbstractContextManager[Work]]


class Question(NamedTuple):
    number: int
    name: str
    arguments: tuple[Any, ...]


class BatchResult(NamedTuple):
    results: list[Any]
    """One for each job that ran. A slow batch leaves its last jobs undone."""
    seconds: float


class HostClosed(Exception):
    """The trial did not run to its end here, so it must run elsewhere."""


class _Host:
    def __init__(self, agent: Agent, opener: Opener) -> None:
        self.closed: Future[None] = Future()
        self.questions: asyncio.Queue[Question] = asyncio.Queue()
        self.awaited: dict[int, Future[Any]] = {}
        self._numbers = count()
        self._worker = _this_worker()
        self._resources = ExitStack()
        self.work = self._resources.enter_context(opener(agent, self.ask))

    def tell(self, name: str, *arguments: Any) -> "Future[Any]":
        question = Question(next(self._numbers), name, arguments)
        self.awaited[question.number] = answer = Future[Any]()
        self._worker.loop.add_callback(self.questions.put_nowait, question)
        return answer

    def ask(self, name: str, *arguments: Any) -> Any:
        answer = self.tell(name, *arguments)
        wait((answer, self.closed), return_when="FIRST_COMPLETED")
        return answer.result() if answer.done() else None

    def close_after(self, task: str, search: str) -> None:
        """Dask forgets a task once its client lets go of it, or dies."""
        worker = self._worker
        while task in worker.state.tasks and worker.status.name not in ("closed", "failed"):
            time.sleep(_POLL_SECONDS)
        self.closed.set_result(None)
        if _hosts.get((search, worker.address)) is self:
            del _hosts[search, worker.address]
        self._resources.close()


# By search and worker: one process may hold several workers.
_hosts: dict[tuple[str, str], _Host] = {}


def open_host(search: str, version: str, agent: Agent, opener: Opener) -> None:
    # Dask sets this for its workers. The agent gets the coordinator's instead.
    os.environ.pop("PYTHONHASHSEED", None)
    worker = _this_worker()
    _hosts[search, worker.address] = host = _Host(checked_on_worker(version, agent), opener)
    lifetime = worker.get_current_task(), search
    threading.Thread(target=host.close_after, args=lifetime, daemon=True).start()


def perform(search: str, ticket: int, jobs: list[Any], lend: bool) -> BatchResult:
    """Stops early once the jobs prove slow, so that the rest can be spread out."""
    host = _find(search, _this_worker())
    lent = not lend

    def on_idle() -> None:
        nonlocal lent
        if not lent:
            lent = True
            distributed.secede()  # type: ignore[no-untyped-call]
            host.tell(IDLE, ticket)

    results, started = [], time.monotonic()
    for job in jobs:
        results.append(host.work(job, on_idle))
        if host.closed.done():
            raise HostClosed
        if (lend and lent) or time.monotonic() - started > 2 * BATCH_SECONDS:
            break
    return BatchResult(results, time.monotonic() - started)


async def exchange_questions(search: str, answers: bytes, dask_worker: Any) -> bytes:
    """Takes the answers to the last questions, and waits for the next."""
    host = _find(search, dask_worker)
    for number, answer in pickle.loads(answers):
        host.awaited.pop(number).set_result(answer)
    questions = []
    with suppress(asyncio.TimeoutError):
        questions.append(await asyncio.wait_for(host.questions.get(), _LISTEN_SECONDS))
    while not host.questions.empty():
        questions.append(host.questions.get_nowait())
    return pickle.dumps(questions)


def _find(search: str, worker: Any) -> _Host:
    if (host := _hosts.get((search, worker.address))) is None:
        raise HostClosed
    return host


def _this_worker() -> Any:
    return distributed.get_worker()
