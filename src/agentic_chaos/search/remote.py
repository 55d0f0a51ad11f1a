"""A search on a cluster. Each worker calibrates for itself, from the redacted recording."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from agentic_chaos.process.agent import Agent
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.recording.file import Entry, Recording, redact_entry
from agentic_chaos.recording.live import LiveCalls
from agentic_chaos.search.clean_run import Unexplorable
from agentic_chaos.search.preparation import Prepared, prepared, with_stand_in_keys
from agentic_chaos.search.trial import TrialPool
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.text import counted
from agentic_chaos.trials.cluster.connecting import require_no_credentials
from agentic_chaos.trials.cluster.coordinator import Cluster, Services
from agentic_chaos.trials.cluster.host import Ask, Work
from agentic_chaos.trials.settings import Settings


def cluster_pool(
    cluster: Cluster, ready: Prepared, jobs: int | None, lend: bool
) -> AbstractContextManager[TrialPool]:
    redactor, live, settings = ready.redactor, ready.live, ready.runner.settings
    # The clean run may have shown what else is a credential.
    require_no_credentials([*cluster.agent.command, *settings.flags()], redactor)
    recording = ready.runner.recording._replace(extras=tuple(live.entries.values())).redacted(
        redactor
    )
    services: Services = {
        "find": lambda key: _redacted(live.find(key), redactor),
        "spend": live.spend,
        "keep": lambda key, entry: _redacted(live.keep(key, entry), redactor),
        "lack": cluster.note,
    }
    remote = _RemoteTester(
        settings, recording, ready.tester.anchored, _endpoints(ready), bool(live.limit)
    )
    return cluster.pool(remote.open, services, jobs, lend=lend)


class _RemoteTester(NamedTuple):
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
            with prepared(agent, settings, self.recording, [], lambda note: None) as ready:
                if (made := _endpoints(ready)) != self.endpoints:
                    odd = min((made - self.endpoints) + (self.endpoints - made))
                    raise UsageError(
                        f"Its replay makes {counted(made[odd], 'call')} to {odd}, and the "
                        f"coordinator's makes {self.endpoints[odd]}. Is it set up alike?"
                    )
                ready.tester.anchored = self.anchored
                ready.runner.live = _RemoteLive(ask, ready.live, ready.redactor, missing)
                yield ready.tester.run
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


def _endpoints(ready: Prepared) -> Counter[str]:
    """Schedules count calls, so they mean the same only where the agent makes the same calls."""
    return Counter(attempt.identity.endpoint for attempt in ready.calibration.clean.attempts)


def _redacted(entry: Entry | None, redactor: Redactor) -> Entry | None:
    return None if entry is None else redact_entry(entry, redactor, Classifier())
