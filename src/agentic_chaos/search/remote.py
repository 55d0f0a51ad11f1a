"""A search on a cluster. Each worker calibrates for itself, from the redacted recording."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from agentic_chaos.process.agent import Agent
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.recording.file import Entry, Recording, redact_entry
from agentic_chaos.recording.live import LiveCalls
from agentic_chaos.search.search import Observer
from agentic_chaos.search.settings import Settings, Unexplorable
from agentic_chaos.search.trial import Runner
from agentic_chaos.search.workbench import Workbench, with_stand_in_keys, workbench
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.text import counted
from agentic_chaos.trials.cluster.connecting import require_no_credentials
from agentic_chaos.trials.cluster.coordinator import Cluster, Services
from agentic_chaos.trials.cluster.host import Ask, Work


def cluster_runner(
    cluster: Cluster, work: Workbench, settings: Settings, jobs: int | None, lend: bool
) -> AbstractContextManager[Runner]:
    redactor, live = work.bench.stage.launcher.redactor, work.live
    # The clean run may have shown what else is a credential.
    require_no_credentials([*cluster.agent.command, *settings.flags()], redactor)
    recording = work.recording._replace(extras=tuple(live.entries.values())).redacted(redactor)
    services: Services = {
        "find": lambda key: _redacted(live.find(key), redactor),
        "spend": live.spend,
        "keep": lambda key, entry: _redacted(live.keep(key, entry), redactor),
        "lack": cluster.note,
    }
    remote = _RemoteBench(
        settings, recording, work.bench.anchored, _endpoints(work), bool(live.limit)
    )
    return cluster.pool(remote.open, services, jobs, lend=lend)


class _RemoteBench(NamedTuple):
    settings: Settings
    recording: Recording
    anchored: frozenset[str]
    endpoints: Counter[str]
    goes_live: bool

    @contextmanager
    def open(self, agent: Agent, ask: Ask) -> Iterator[Work]:
        missing = with_stand_in_keys(agent, self.recording)[1] if self.goes_live else []
        settings = self.settings._replace(offline=True)  # Until the coordinator keeps count.
        try:
            with workbench(agent, settings, self.recording, [], Observer()) as work:
                if (made := _endpoints(work)) != self.endpoints:
                    odd = min((made - self.endpoints) + (self.endpoints - made))
                    raise UsageError(
                        f"Its replay makes {counted(made[odd], 'call')} to {odd}, and the "
                        f"coordinator's makes {self.endpoints[odd]}. Is it set up alike?"
                    )
                bench = work.bench
                bench.anchored = self.anchored
                redactor = bench.stage.launcher.redactor
                bench.stage.live = _RemoteLive(ask, work.live, redactor, missing)
                yield bench.run
        except Unexplorable as obstacle:
            raise UsageError(str(obstacle)) from None


class _RemoteLive:
    def __init__(self, ask: Ask, known: LiveCalls, redactor: Redactor, missing: list[str]) -> None:
        self._ask = ask
        self._known = known
        self._redactor = redactor
        self._missing = missing
        self._complained = False

    def find(self, key: str) -> Entry | None:
        entry = self._known.find(key) or self._ask("find", key)
        return self._known.keep(key, entry) if entry else None

    def spend(self) -> bool:
        if self._missing and not self._complained:
            self._complained = True
            names = ", ".join(self._missing)
            self._ask("lack", f"{names} is not set on a worker, so it cannot call the real model.")
        return not self._missing and bool(self._ask("spend"))

    def keep(self, key: str, entry: Entry) -> Entry:
        self._redactor.learn_headers(entry.request.headers)
        self._redactor.learn_carried(entry.request.url)
        first = self._ask("keep", key, _redacted(entry, self._redactor))
        return self._known.keep(key, first or entry)


def _endpoints(work: Workbench) -> Counter[str]:
    """Schedules count calls, so they mean the same only where the agent makes the same calls."""
    redactor = work.bench.stage.launcher.redactor
    return Counter(
        redactor.text(each.endpoint) for each in work.calibrated.played.gate.shapes.values()
    )


def _redacted(entry: Entry | None, redactor: Redactor) -> Entry | None:
    return None if entry is None else redact_entry(entry, redactor, Classifier())
