"""Gets an agent ready for trials: recorded or loaded, checked, calibrated and warm."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from agentic_chaos.process.agent import Agent
from agentic_chaos.process.input import at_hand
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.recording.commands import is_of_command
from agentic_chaos.recording.file import Recording
from agentic_chaos.recording.live import LiveCalls
from agentic_chaos.recording.secrets import Secrets, secrets_of
from agentic_chaos.search.calibration import Calibration, Stale
from agentic_chaos.search.clean_run import (
    Unexplorable,
    record,
    require_no_effects,
    require_same_reach,
)
from agentic_chaos.search.injection_points import unordered_signatures
from agentic_chaos.search.replay_runner import ReplayRunner
from agentic_chaos.search.trial import Tester
from agentic_chaos.support.redact import Redactor
from agentic_chaos.trials.runner import Finished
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
    "serve",
    "live",
    "resume",
)
_AS_TYPED = {*_DECISIVE, "allow_writes"} - {"serve"}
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


class Preparation:
    """`clean` is the recorded run, if that was just made."""

    def __init__(
        self,
        launcher: Launcher,
        settings: Settings,
        secrets: Secrets,
        live: LiveCalls,
        clean: Finished | None,
        note: Callable[[str], None],
    ) -> None:
        self.tests = secrets.saved.tests()
        """Empty unless the command is a test suite."""
        self.redactor = launcher.redactor
        self.fallbacks = set(secrets.saved.fallbacks)
        self._launcher = launcher
        self._settings = settings
        self._secrets = secrets
        self._live = live
        self._clean = clean
        self._note = note
        self._noise = set(secrets.saved.noise)
        self._has_replayed = False

    def ready(self, test: str = "") -> Prepared:
        clean, live = self._clean, self._live
        with _explained(self._launcher):
            runner = ReplayRunner(self._launcher, self._settings, self._secrets, live, test)
            calibration = Calibration(runner, live, clean and clean.ending)
        if (interpreter := runner.untested_interpreter) and not self._has_replayed:
            self._note(f"Trials run on the real clock: virtual time is untested on {interpreter}.")
        self._noise.update(calibration.noise)
        self._has_replayed = True
        anchored = unordered_signatures(runner.index.counted, calibration.clean)
        tester = Tester(runner, calibration.baseline, anchored, calibration.clean)
        uncovered = clean.uncovered if clean else []
        return Prepared(runner, tester, calibration, live, self.redactor, uncovered)

    def save(self, paths: Sequence[Path]) -> None:
        secrets, command = self._secrets, self._launcher.agent.command
        recording, added = secrets.saved, secrets.unsaved(self._live.entries)
        # Another command that has replayed from it must be able to replay its findings too.
        is_new = self._has_replayed and not is_of_command(recording, self.redactor.words(command))
        grew = paths and (added or is_new)
        grown = (
            secrets.concealer.grown(self.redactor, added, [command] * is_new) if grew else recording
        )
        learnt = self._noise != set(recording.noise) or self.fallbacks != set(recording.fallbacks)
        noise, fallbacks = tuple(sorted(self._noise)), tuple(sorted(self.fallbacks))
        for path in paths:
            if grew or learnt or not path.exists():
                grown._replace(noise=noise, fallbacks=fallbacks).save(path)


@contextmanager
def prepared(
    agent: Agent,
    settings: Settings,
    kept: Recording | None,
    save_to: Sequence[Path],
    note: Callable[[str], None],
) -> Iterator[Preparation]:
    """On the way out, the recording is saved with the replies that trials have added to it."""
    live = LiveCalls(settings.live_limit)
    # Sets must iterate alike in every run, or prompts built from them would differ.
    agent = agent._replace(env=(("PYTHONHASHSEED", "0"), *agent.env))
    if kept:
        secrets = secrets_of(kept, agent)
        agent = secrets.agent
        if secrets.missing and live.limit:
            note(f"{', '.join(secrets.missing)} is not set, so no call goes to the real model.")
            live.limit = 0
    with Launcher(agent, note) as launcher, _explained(launcher):
        redactor, sandbox = launcher.redactor, launcher.sandbox
        note(str(sandbox))
        needed = _needed_as_typed(agent, settings)
        redactor.take_as_data(needed)
        redactor.learn_assigned(settings.flags())
        if kept:
            require_same_reach(kept, launcher)
            if (given := at_hand(agent.stdin)) and not secrets.is_the_input(given):
                raise Stale("The recording is stale: it was made with other input.")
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
            # From here on, it is the recording as saved.
            secrets = secrets_of(recording, agent, redactor)
            recording = secrets.saved
            for path in save_to:
                recording.save(path)
        preparation = Preparation(launcher, settings, secrets, live, clean, note)
        try:
            unseen = () if sandbox.sees_programs else recording.contained
            effects = [*recording.effects, *unseen, *launcher.unseen()]
            require_no_effects(effects, settings, sandbox)
            if recording.earlier_files and not sandbox.start_from(recording.earlier_files):
                note(_WITHOUT_EARLIER_FILES)
            secrets.recognise_words(needed)
            yield preparation
        finally:
            preparation.save(save_to)


def _needed_as_typed(agent: Agent, settings: Settings) -> list[str]:
    """The checks, globs and paths that a replay line or generated test could not do without."""
    paths = (os.path.join(agent.cwd or "", word) for word in agent.command)
    options = (str(value) for name, value in settings.chosen().items() if name in _AS_TYPED)
    return [*filter(os.path.exists, paths), *options]


@contextmanager
def _explained(launcher: Launcher) -> Iterator[None]:
    try:
        yield
    except Unexplorable as error:
        redacted = type(error)(launcher.redactor.text(str(error)))
        redacted.sandbox, redacted.redactor = launcher.sandbox.level, launcher.redactor
        raise redacted from None
