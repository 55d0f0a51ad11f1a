"""A search on a cluster. Each worker calibrates for itself, from the recording as saved."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from agentic_chaos.process.agent import Agent
from agentic_chaos.recording.file import Entry, Recording
from agentic_chaos.search.clean_run import Unexplorable
from agentic_chaos.search.preparation import Prepared, prepared
from agentic_chaos.search.trial import TrialPool
from agentic_chaos.support.errors import UsageError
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
    secrets = ready.runner.secrets
    recording = secrets.concealer.grown(redactor, secrets.unsaved(live.entries))
    recording = recording._replace(noise=ready.calibration.noise)

    def shared(entry: Entry | None) -> Entry | None:
        return entry and secrets.concealer.entry(entry, redactor)[0]

    def keep(key: str, entry: Entry, stand_ins: list[str]) -> Entry | None:
        """The reply that another trial fetched first, if one did."""
        secrets.concealer.adopt((each, each) for each in stand_ins)
        first = live.keep(key, entry)
        return None if first is entry else shared(first)

    services: Services = {
        "find": lambda key: shared(live.find(key)),
        "spend": live.spend,
        "keep": keep,
        "lack": cluster.note,
    }
    remote = _RemoteTester(
        settings,
        recording,
        ready.tester.anchored,
        _endpoints(ready),
        bool(live.limit),
        ready.runner.test,
    )
    return cluster.pool(remote.open, services, jobs, lend=lend)


class _RemoteTester(NamedTuple):
    settings: Settings
    recording: Recording
    anchored: frozenset[str]
    endpoints: Counter[str]
    goes_live: bool
    test: str

    @contextmanager
    def open(self, agent: Agent, ask: Ask) -> Iterator[Work]:
        settings = self.settings._replace(offline=True)  # Until the coordinator keeps count.
        try:
            with prepared(agent, settings, self.recording, [], lambda note: None) as preparation:
                ready = preparation.ready(self.test)
                if (made := _endpoints(ready)) != self.endpoints:
                    odd = min((made - self.endpoints) + (self.endpoints - made))
                    raise UsageError(
                        f"Its replay makes {counted(made[odd], 'call')} to {odd}, and the "
                        f"coordinator's makes {self.endpoints[odd]}. Is it set up alike?"
                    )
                ready.tester.anchored = self.anchored
                missing = ready.runner.secrets.missing if self.goes_live else []
                ready.runner.live = _RemoteLive(ask, ready, missing)
                yield ready.tester.run
        except Unexplorable as obstacle:
            raise UsageError(str(obstacle)) from None


class _RemoteLive:
    def __init__(self, ask: Ask, ready: Prepared, missing: list[str]) -> None:
        self._ask = ask
        self._known = ready.live
        self._redactor = ready.redactor
        self._concealer = ready.runner.secrets.concealer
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
        first = self._ask("keep", key, *self._concealer.entry(entry, self._redactor))
        return self._known.keep(key, first or entry)


def _endpoints(ready: Prepared) -> Counter[str]:
    """Schedules count calls, so they mean the same only where the agent makes the same calls."""
    return Counter(attempt.identity.endpoint for attempt in ready.calibration.clean.attempts)
