"""Gets an agent ready for trials: recorded or loaded, checked, calibrated and warm."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from agentic_chaos.process.agent import Agent
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.recording.commands import is_of_command
from agentic_chaos.recording.file import Recording
from agentic_chaos.recording.live import LiveCalls
from agentic_chaos.search.calibration import Calibration
from agentic_chaos.search.clean_run import (
    Unexplorable,
    record,
    require_no_effects,
    require_same_reach,
)
from agentic_chaos.search.injection_points import unordered_signatures
from agentic_chaos.search.replay_runner import ReplayRunner
from agentic_chaos.search.trial import Tester
from agentic_chaos.support.redact import MASK, Redactor
from agentic_chaos.trials.settings import Settings, flag_of

# These decide how calls are numbered and how trials are judged.
_DECISIVE = (
    "expect",
    "check",
    "gave_up",
    "target",
    "ignore",
    "read_only",
    "write",
    "idempotency_key",
)
_WITHOUT_EARLIER_FILES = (
    "The files as they were before the clean run are not at hand, so trials start from today's."
)


class Prepared(NamedTuple):
    runner: ReplayRunner
    tester: Tester
    calibration: Calibration
    live: LiveCalls
    redactor: Redactor
    uncovered: list[str]
    """The clean run's traffic that faults cannot reach."""


def with_stand_in_keys(agent: Agent, recording: Recording) -> tuple[Agent, list[str]]:
    """SDKs need a key to start, though a replay never sends it. Also names those missing."""
    environment = agent.environment()
    missing = [name for name in recording.credentials if name not in environment]
    return agent._replace(env=(*agent.env, *((name, MASK) for name in missing))), missing


@contextmanager
def prepared(
    agent: Agent,
    settings: Settings,
    kept: Recording | None,
    save_to: Sequence[Path],
    note: Callable[[str], None],
) -> Iterator[Prepared]:
    """On the way out, the recording is saved with the replies that trials have added to it."""
    live = LiveCalls(settings.live_limit)
    # Sets must iterate alike in every run, or prompts built from them would differ.
    agent = agent._replace(env=(("PYTHONHASHSEED", "0"), *agent.env))
    if kept:
        agent, missing = with_stand_in_keys(agent, kept)
        if missing and live.limit:
            note(f"{', '.join(missing)} is not set, so no call goes to the real model.")
            live.limit = 0
    with Launcher(agent, note) as launcher, _explained(launcher):
        redactor, sandbox = launcher.redactor, launcher.sandbox
        note(str(sandbox))
        if kept:
            require_same_reach(kept, launcher)
            lacking = (flag_of(name) for name in _DECISIVE if name not in settings.chosen())
            if left_off := ", ".join(flag for flag in lacking if flag in kept.options):
                note(
                    f"The recording was made with {left_off}, which this run lacks, "
                    "so its findings may differ."
                )
            recording, clean = kept, None
        else:
            note("Recording one clean run. Its calls are real.")
            recording, clean = record(launcher, settings)
            recording = recording._replace(earlier_files=sandbox.keep_earlier_files(save_to))
            for path in save_to:
                recording.save(path, redactor)
        commands = recording.commands
        try:
            unseen = () if sandbox.sees_programs else recording.contained
            effects = [*recording.effects, *unseen, *launcher.unseen()]
            require_no_effects(effects, settings, sandbox)
            if recording.earlier_files and not sandbox.start_from(recording.earlier_files):
                note(_WITHOUT_EARLIER_FILES)
            runner = ReplayRunner(launcher, settings, recording, live)
            calibration = Calibration(runner, live, clean and clean.ending)
            if not is_of_command(recording, redactor.words(agent.command)):
                commands += (agent.command,)  # It has replayed, so its findings must too.
            anchored = unordered_signatures(runner.index.counted, calibration.clean)
            tester = Tester(runner, calibration.baseline, anchored)
            uncovered = clean.uncovered if clean else []
            yield Prepared(runner, tester, calibration, live, redactor, uncovered)
        finally:
            known = set(map(id, recording.extras))
            added = [entry for entry in list(live.entries.values()) if id(entry) not in known]
            grown = recording._replace(extras=(*recording.extras, *added), commands=commands)
            for path in save_to:
                if added or commands != recording.commands or not path.exists():
                    grown.save(path, redactor)


@contextmanager
def _explained(launcher: Launcher) -> Iterator[None]:
    try:
        yield
    except Unexplorable as error:
        redacted = Unexplorable(launcher.redactor.text(str(error)))
        redacted.sandbox = launcher.sandbox.level
        raise redacted from None
