"""Gets an agent ready for trials: recorded or loaded, checked, calibrated and warm."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from agentic_chaos.process.agent import Agent
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.recording.file import Recording
from agentic_chaos.recording.live import LiveCalls
from agentic_chaos.search.calibration import Calibrated, calibrate
from agentic_chaos.search.clean_run import (
    record,
    require_no_effects,
    require_same_reach,
    work_around_python,
)
from agentic_chaos.search.search import Observer
from agentic_chaos.search.settings import Settings, Unexplorable, flag_of
from agentic_chaos.search.sites import unordered_signatures
from agentic_chaos.search.trial import Bench
from agentic_chaos.support.redact import MASK

# These decide how calls are numbered and how trials are judged.
_DECISIVE = ("--expect", "--check", "--gave-up", "--target", "--ignore", "--read-only")


class Workbench(NamedTuple):
    bench: Bench
    calibrated: Calibrated
    recording: Recording
    live: LiveCalls
    modules: frozenset[str]
    """The top-level libraries that the agent imports, where known."""
    uncovered: list[str]


def with_stand_in_keys(agent: Agent, recording: Recording) -> tuple[Agent, list[str]]:
    """SDKs need a key to start, though a replay never sends it. Also names those missing."""
    environment = agent.environment()
    missing = [name for name in recording.credentials if name not in environment]
    return agent._replace(env=(*agent.env, *((name, MASK) for name in missing))), missing


@contextmanager
def workbench(
    agent: Agent,
    settings: Settings,
    kept: Recording | None,
    save_to: Sequence[Path],
    observer: Observer,
) -> Iterator[Workbench]:
    """On the way out, the recording is saved with the replies that trials have added to it."""
    live = LiveCalls(settings.live_limit)
    if kept:
        agent, missing = with_stand_in_keys(agent, kept)
        if missing and live.limit:
            observer.note(f"{', '.join(missing)} is not set, so no call goes to the real model.")
            live.limit = 0
    with Launcher(agent) as launcher:
        if kept:
            require_same_reach(kept, launcher)
            given = set(map(flag_of, settings.chosen()))
            if left_off := [f for f in kept.options if f in _DECISIVE and f not in given]:
                observer.note(
                    f"The recording was made with {', '.join(left_off)}, which this run lacks, "
                    "so its findings may differ."
                )
            recording, clean, uncovered = kept, None, list[str]()
        else:
            observer.note("Recording one clean run. Its calls are real.")
            recording, clean, uncovered = record(launcher, settings)
            for path in save_to:
                recording.save(path, launcher.redactor)
        try:
            require_no_effects([*recording.effects, *work_around_python(launcher)], settings)
            calibrated = calibrate(launcher, settings, recording, live, clean)
            anchored = unordered_signatures(calibrated.stage.index.counted, calibrated.played)
            bench = Bench(calibrated.stage, calibrated.baseline, frozenset(anchored))
            modules = frozenset(name.partition(".")[0] for name in calibrated.modules)
            yield Workbench(bench, calibrated, recording, live, modules, uncovered)
        except Unexplorable as error:
            raise Unexplorable(launcher.redactor.text(str(error))) from None
        finally:
            known = set(map(id, recording.extras))
            added = [entry for entry in list(live.entries.values()) if id(entry) not in known]
            grown = recording._replace(extras=(*recording.extras, *added))
            for path in save_to:
                if added or not path.exists():
                    grown.save(path, launcher.redactor)
