"""Runs jobs in parallel. One that is only waiting lends its place to the next."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

# Each waiting job holds a process, so their number is bounded too.
WAITING_PER_PLACE = 12


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Backlog(Generic[Job]):
    """Jobs for a pool that takes them one by one. More may be added while any still runs."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._jobs = deque(jobs)

    def put_first(self, jobs: Iterable[Job]) -> None:
        self._jobs.extendleft(reversed(list(jobs)))

    def __iter__(self) -> "Backlog[Job]":
        return self

    def __next__(self) -> Job:
        if not self._jobs:
            raise StopIteration
        return self._jobs.popleft()

    def __length_hint__(self) -> int:
        return len(self._jobs)


class Pool(Generic[Job, Result]):
    """`work` gets a job, and a function to call when that job is only waiting.

    `places` may be changed while jobs run.
    """

    def __init__(
        self, work: Callable[[Job, Callable[[], None]], Result], places: int, *, lend: bool
    ) -> None:
        self._work = work
        self.places = places
        self._jobs_per_place = WAITING_PER_PLACE if lend else 1

    def run(self, orders: Iterable[Job]) -> Iterator[Result]:
        news: SimpleQueue[tuple[int, list[Result] | BaseException]] = SimpleQueue()
        pending = enumerate(orders)
        busy: set[int] = set()
        running = 0
        while True:
            most = self.places * self._jobs_per_place
            while len(busy) < self.places and running < most and (job := next(pending, None)):
                busy.add(job[0])
                running += 1
                Thread(target=self._do, args=(*job, news), daemon=True).start()
            if not running:
                return
            number, results = news.get()
            busy.discard(number)
            if isinstance(results, BaseException):
                raise results
            running -= len(results)
            yield from results

    def _do(
        self, number: int, job: Job, news: "SimpleQueue[tuple[int, list[Result] | BaseException]]"
    ) -> None:
        try:
            news.put((number, [self._work(job, lambda: news.put((number, [])))]))
        except BaseException as error:
            news.put((number, error))
