"""The coordinator's side: hands jobs to the workers that are ready, and answers their questions."""

import asyncio
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import closing, contextmanager, suppress
from itertools import count, islice
from operator import length_hint
from typing import Any, NamedTuple
from uuid import uuid4

import distributed

from agentic_chaos.process.agent import Agent
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.text import counted
from agentic_chaos.support.version import __version__
from agentic_chaos.trials.cluster import host
from agentic_chaos.trials.cluster.worker_calls import packed, worker_error
from agentic_chaos.trials.pool import Pool

# How long to wait for a new worker once none is left.
REPLACEMENT_SECONDS = 20
_TICK = 0.5

Services = Mapping[str, Callable[..., Any]]


class ClusterLost(KeyboardInterrupt):
    """Ends the work as Ctrl-C does, so that the results so far are kept."""


class Cluster(NamedTuple):
    client: Any
    agent: Agent
    note: Callable[[str], None]

    @contextmanager
    def pool(
        self, opener: host.Opener, services: Services, jobs: int | None, *, lend: bool
    ) -> Iterator["ClusterPool"]:
        """Every worker, now or later, gets `opener`. Jobs and `services` must be plain data."""
        with closing(ClusterPool(self, opener, services, jobs, lend)) as pool:
            pool.start()
            yield pool


class _Batches:
    """Batches of jobs. Unlike a generator, it resumes after its end if jobs are left over."""

    def __init__(
        self, jobs: Iterator[Any], left_over: deque[Any], size: Callable[[int], int]
    ) -> None:
        self._jobs = jobs
        self._left_over = left_over
        self._size = size

    def __iter__(self) -> "_Batches":
        return self

    def __next__(self) -> list[Any]:
        if self._left_over:
            return [self._left_over.popleft()]
        if batch := list(islice(self._jobs, self._size(length_hint(self._jobs)))):
            return batch
        raise StopIteration


class ClusterPool:
    """A job whose worker dies is run again on another, so it must be safe to run twice."""

    def __init__(
        self,
        cluster: Cluster,
        opener: host.Opener,
        services: Services,
        jobs: int | None,
        lend: bool,
    ) -> None:
        self._client, agent, self._note = cluster
        self._search = uuid4().hex
        self._opening = packed(host.open_host, self._search, __version__, agent, opener)
        self._services = {**services, host.IDLE: self._on_idle}
        self._jobs = jobs
        self._lend = lend
        self._pool = Pool(self._work, 1, lend=lend)
        self._tickets = count()
        self._job_seconds = host.BATCH_SECONDS
        self._left_over: deque[Any] = deque()
        self._idle_callbacks: dict[int, Callable[[], None]] = {}
        self._present: dict[str, int] = {}
        """Each worker that the scheduler lists, and its threads."""
        self._starting: set[str] = set()
        self._ready: dict[str, int] = {}
        self._hosts: dict[str, Any] = {}
        self._errors: list[UsageError] | None = []
        """None once the work has begun: from then on, a worker that is unfit is left out."""
        self._changed = threading.Condition()
        self._closed = threading.Event()

    @property
    def places(self) -> int:
        return self._pool.places

    def start(self) -> None:
        self._poll_workers()
        threading.Thread(target=self._keep_polling, daemon=True).start()
        with self._changed:
            self._changed.wait_for(lambda: self._errors or not self._starting)
            errors, self._errors = self._errors, None
        if errors:
            raise errors[0]
        self._note(f"Running on {counted(len(self._ready), 'worker')}.")

    def run(self, orders: Iterable[Any]) -> Iterator[Any]:
        batches = _Batches(iter(orders), self._left_over, self._batch_size)
        try:
            for results in self._pool.run(batches):
                yield from results
        except ClusterLost as loss:
            self._note(str(loss))
            raise

    def close(self) -> None:
        self._closed.set()
        for opened in list(self._hosts.values()):
            opened.release()

    def _batch_size(self, remaining: int) -> int:
        """Batches shrink towards the end, so that the workers finish together."""
        by_time = int(host.BATCH_SECONDS / max(self._job_seconds, 0.01))
        return max(1, min(by_time, remaining // (2 * self.places)))

    def _work(self, jobs: list[Any], on_idle: Callable[[], None]) -> list[Any]:
        ticket = next(self._tickets)
        self._idle_callbacks[ticket] = on_idle
        task = packed(host.perform, self._search, ticket, jobs, self._lend)
        try:
            while True:
                workers = self._await_workers()
                future = self._submit("trial", task, workers, priority=-ticket)
                with suppress(host.HostClosed):
                    done: host.BatchResult = self._result(future, workers, lambda: self._ready)
                    self._job_seconds = done.seconds / len(done.results)
                    self._left_over.extend(jobs[len(done.results) :])
                    return done.results
        except distributed.KilledWorker:
            raise ClusterLost("One trial has killed several workers in a row.") from None
        except (distributed.CancelledError, OSError) as error:
            raise ClusterLost(f"The cluster failed: {str(error) or 'no reason given'}") from None
        finally:
            del self._idle_callbacks[ticket]

    def _on_idle(self, ticket: int) -> None:
        if callback := self._idle_callbacks.get(ticket):
            callback()

    def _submit(self, name: str, task: tuple[Any, bytes], workers: set[str], priority: int) -> Any:
        key = f"agentic-chaos-{name}-{uuid4().hex}"
        return self._client.submit(*task, key=key, workers=list(workers), priority=priority)

    def _result(self, future: Any, workers: set[str], able: Callable[[], Iterable[str]]) -> Any:
        """Raises HostClosed once none of the `workers` that may run it is `able` to."""

        async def gather() -> Any:
            return await future

        # A timeout on Dask's own `result` would cancel a transfer that is under way.
        gathered = asyncio.run_coroutine_threadsafe(gather(), self._client.loop.asyncio_loop)
        while workers.intersection(able()) and not self._closed.is_set():
            if wait([gathered], _TICK).done or gathered.cancelled():
                return gathered.result()
        gathered.cancel()
        future.release()
        raise host.HostClosed

    def _await_workers(self) -> set[str]:
        deadline = time.monotonic() + REPLACEMENT_SECONDS
        with self._changed:
            while not self._ready or self._closed.is_set():
                if self._closed.is_set() or self._client.status != "running":
                    raise ClusterLost("The scheduler is gone.")
                if not self._starting and time.monotonic() > deadline:
                    raise ClusterLost(f"No worker has been left for {REPLACEMENT_SECONDS} s.")
                self._changed.wait(_TICK)
            return set(self._ready)

    def _keep_polling(self) -> None:
        while not self._closed.wait(_TICK):
            try:
                self._poll_workers()
            except Exception:  # However Dask words it, the scheduler cannot be asked.
                self._present = {}

    def _poll_workers(self) -> None:
        before, self._present = self._present, self._client.nthreads()
        for address in self._present.keys() - before.keys():
            self._starting.add(address)
            threading.Thread(target=self._serve_worker, args=(address,), daemon=True).start()
        for address in before.keys() - self._present.keys():
            self._set_ready(address, 0)

    def _serve_worker(self, address: str) -> None:
        """Open a host on one worker, and answer its questions until it is gone."""
        threads = self._present.get(address, 1)
        opened = None
        try:
            self._hosts[address] = opened = self._submit("host", self._opening, {address}, 1)
            self._result(opened, {address}, lambda: self._present)
            self._set_ready(address, threads)
            self._answer_questions(address)
        except (host.HostClosed, distributed.CancelledError, distributed.KilledWorker, OSError):
            pass
        except Exception as error:
            self._reject_worker(worker_error(address, error))
        finally:
            self._set_ready(address, 0)
            if opened is not None:
                opened.release()

    def _answer_questions(self, address: str) -> None:
        answers: list[tuple[int, Any]] = []
        while not self._closed.is_set():
            given = self._search, pickle.dumps(answers)
            asked = self._client.run(host.exchange_questions, *given, workers=[address])[address]
            answers = [
                (question.number, self._services[question.name](*question.arguments))
                for question in pickle.loads(asked)
            ]

    def _reject_worker(self, error: UsageError) -> None:
        with self._changed:
            if self._errors is not None:
                self._errors.append(error)
            elif not self._closed.is_set():
                self._note(f"{error} It is left out.")

    def _set_ready(self, address: str, threads: int) -> None:
        with self._changed:
            self._starting.discard(address)
            if threads:
                self._ready[address] = threads
            elif self._ready.pop(address, None) and not self._closed.is_set():
                self._note(f"Worker {address} is gone. Its trials will run again.")
            # One job more than it can run keeps a worker busy while results travel.
            places = sum(self._ready.values()) + len(self._ready)
            self._pool.places = max(1, min(places, self._jobs or places))
            self._changed.notify_all()
