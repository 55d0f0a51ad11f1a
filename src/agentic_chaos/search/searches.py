"""Searches a command, or each test of a suite in turn, and gives one result."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from agentic_chaos.chaos.schedule import in_test
from agentic_chaos.export.schema import Doubt, Exploration
from agentic_chaos.search.calibration import Stale
from agentic_chaos.search.clean_run import Unexplorable
from agentic_chaos.search.conclusion import conclude, verdict_of
from agentic_chaos.search.coverage import together
from agentic_chaos.search.grouping import shows
from agentic_chaos.search.preparation import Preparation, Prepared
from agentic_chaos.search.search import Extent, Search
from agentic_chaos.trials.observer import Observer
from agentic_chaos.trials.pool import Pool, all_cores
from agentic_chaos.verdict.rules.skipped_fallback import skipped_fallback

if TYPE_CHECKING:
    from agentic_chaos.trials.cluster.coordinator import Cluster

_ADDED_UP = ("trials", "trial_seconds", "calls", "findings", "inconclusive", "results")


def search_all(
    preparation: Preparation,
    extent: Extent,
    cluster: "Cluster | None",
    observer: Observer,
    replay_arguments: Sequence[str],
) -> Exploration:
    tests = preparation.tests or [""]
    found = Exploration(verdict="inconclusive", findings=(), fail_on=extent.fail_on, exhausted=True)
    unseen: dict[str, list[str]] = {}
    unapplied: list[set[str]] = []
    for place, test in enumerate(tests):
        # Each test gets its share of what the earlier ones have left of --max-trials.
        left = extent.max_trials and extent.max_trials - found.trials
        share = extent._replace(max_trials=left and -(-left // (len(tests) - place)))
        try:
            ready = preparation.ready(test)
            search = _search(ready, share, cluster, observer)
            # Only a finding needs them, and a recording that is committed should seldom change.
            if any(shows(trial, skipped_fallback.kind) for trial in search.trials.values()):
                preparation.fallbacks.update(in_test(test, str(s)) for s in search.fell_back())
            part = conclude(search, ready, ready.redactor.words(replay_arguments))
        except Unexplorable as obstacle:
            if not test or isinstance(obstacle, Stale):
                raise
            reason = f"It cannot be searched alone. {obstacle}"
            found.inconclusive += (Doubt(schedule=test, reason=reason, is_trial=False),)
            found.exhausted = False
            continue
        except KeyboardInterrupt:
            found.interrupted, found.exhausted = True, False
            break
        for note in part.unseen:
            unseen.setdefault(note, []).append(test)
        unapplied.append(set(part.unapplied))
        totals = {name: getattr(found, name) + getattr(part, name) for name in _ADDED_UP}
        totals["exhaustive"] = found.exhaustive and part.exhaustive
        totals["messages"] = found.messages | part.messages
        totals["coverage"] = together(found.coverage, part.coverage)
        found = part.model_copy(update=totals | {"exhausted": found.exhausted and part.exhausted})
        if found.interrupted:
            break
    found.unseen = tuple(
        note if of == tests else f"{', '.join(of)}: {note}" for note, of in unseen.items()
    )
    found.unapplied = tuple(n for n in found.unapplied if all(n in each for each in unapplied))
    found.verdict, found.reason = verdict_of(found)
    return found


def _search(
    ready: Prepared, extent: Extent, cluster: "Cluster | None", observer: Observer
) -> Search:
    settings = ready.runner.settings
    jobs = settings.jobs_allowed(extent.jobs)
    lend = settings.may_overlap(jobs)
    if cluster:
        from agentic_chaos.search.remote import cluster_pool
    local = nullcontext(Pool(ready.tester.run, jobs or all_cores(), lend=lend))
    with cluster_pool(cluster, ready, jobs, lend) if cluster else local as pool:
        search = Search(ready, pool, extent, observer)
        search.run()
    return search
