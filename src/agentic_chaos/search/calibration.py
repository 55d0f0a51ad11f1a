"""Replays the recording with no fault, to learn what is noise and what a right run looks like."""

from typing import NamedTuple

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.protocols.call import Call
from agentic_chaos.recording.file import Recording
from agentic_chaos.recording.index import Index, Recorded
from agentic_chaos.recording.live import LiveCalls, live_key
from agentic_chaos.recording.noise import Noise
from agentic_chaos.recording.shapes import Shape, Shaper
from agentic_chaos.search.answer import Answer
from agentic_chaos.search.clean_run import describe_effect, require_no_effects, require_success
from agentic_chaos.search.conversations import what_was_said
from agentic_chaos.search.judge import Played
from agentic_chaos.search.replayer import Replayer
from agentic_chaos.search.rightness import Baseline
from agentic_chaos.search.settings import Settings, Unexplorable
from agentic_chaos.search.stage import Stage

_MAX_ROUNDS = 4
_REPLAY = "The replay of the recording"


class Calibrated(NamedTuple):
    stage: Stage
    baseline: Baseline
    played: Played
    modules: tuple[str, ...]
    unforked: str | None
    """Why trials start afresh, if they do."""


class _Learner(Replayer):
    """Takes a request that the recording lacks for the nearest one of the same form."""

    lessons: tuple[tuple[str, str, str], ...] = ()
    """Each field that differed: its place, what was recorded and what was seen."""

    def pick(self, attempt: Attempt, call: Call, shape: Shape) -> Recorded | None:
        if found := super().pick(attempt, call, shape):
            return found
        if attempt.call.kind == "other" or self.live.find(live_key(shape.key, False)):
            return None
        nearest = min(
            (each for each in self.index.counted if self._could_be(each, shape)),
            key=lambda each: sum(map(bytes.__ne__, each.shape.parts, shape.parts)),
            default=None,
        )
        if nearest is None:
            return None
        recorded, seen = self.index.shaper.places(nearest.call), self.index.shaper.places(call)
        if [place for place, _ in recorded] != [place for place, _ in seen]:
            return None
        parts = zip(recorded, seen, nearest.shape.parts, shape.parts, strict=True)
        self.lessons += tuple((*old, new[1]) for old, new, one, other in parts if one != other)
        return nearest

    def _could_be(self, recorded: Recorded, shape: Shape) -> bool:
        theirs = recorded.shape
        if recorded.position in self.spoken_for or theirs.endpoint != shape.endpoint:
            return False
        same_model = shape.endpoint != "model" or theirs.parts[0] == shape.parts[0]
        return same_model and len(theirs.parts) == len(shape.parts)


def build_index(
    recording: Recording, settings: Settings, noise: Noise, launcher: Launcher
) -> Index:
    shaper = Shaper(noise, launcher.redactor, recording.stored)
    return Index(recording, settings.classifier(), shaper)


def calibrate(
    launcher: Launcher,
    settings: Settings,
    recording: Recording,
    live: LiveCalls,
    clean: Ending | None,
) -> Calibrated:
    """`clean` is the recorded run's ending, if that run was just made."""
    calibration = _Calibration(launcher, settings, recording, live, clean)
    unforked: str | None = "--no-fork"
    if not settings.no_fork:
        unforked = launcher.warm(clean or calibration.replay(fresh=True).ending)
    if unforked is None:
        outputs = list(calibration.outputs)
        try:
            return calibration.settle(None)
        except Unexplorable:
            unforked = "a fork of the agent behaves otherwise than a fresh start"
            calibration.outputs = outputs
    return calibration.settle(unforked)


class _Calibration:
    def __init__(
        self,
        launcher: Launcher,
        settings: Settings,
        recording: Recording,
        live: LiveCalls,
        clean: Ending | None,
    ) -> None:
        self._launcher = launcher
        self._settings = settings
        self._recording = recording
        self._live = live
        self._just_recorded = clean is not None
        self._noise = Noise()
        self._modules = clean.modules if clean else ()
        # The agent may have been edited since a kept recording was made, and print otherwise now.
        self.outputs = [recording.stdout] if clean else []
        self._stage = self._restage()

    def settle(self, unforked: str | None) -> Calibrated:
        """Replay until a run teaches nothing new."""
        for _ in range(_MAX_ROUNDS):
            stage = self._stage
            played = self.replay(fresh=unforked is not None)
            compared = len(self.outputs) > 1 or played.ending.stdout == self._recording.stdout
            if stage is self._stage and compared:
                stage.settings = self._settings._replace(no_fork=unforked is not None)
                baseline = self._baseline(played)
                return Calibrated(stage, baseline, played, self._modules, unforked)
        raise Unexplorable(f"{_REPLAY} sends other requests each time, in ways that never settle.")

    def replay(self, *, fresh: bool) -> Played:
        profile = fresh and not self._modules
        played = self._stage.play(Schedule(), fresh=fresh, profile=profile, gate_type=_Learner)
        self._require_same_run(played)
        self._modules = self._modules or played.ending.modules
        self.outputs.append(played.ending.stdout)
        assert isinstance(played.gate, _Learner)
        if played.gate.lessons:
            for lesson in dict.fromkeys(played.gate.lessons):
                self._noise.learn(*lesson)
            self._stage = self._restage()
        return played

    def _restage(self) -> Stage:
        settings = self._settings
        index = build_index(self._recording, settings, self._noise, self._launcher)
        classify = settings.classifier().classify
        self._live.entries = {
            live_key(index.shaper.shape(classify(extra.request)).key, extra.after_doubt): extra
            for extra in (*self._recording.extras, *self._live.entries.values())
        }
        return Stage(self._launcher, settings, index, self._live, self._recording.seconds)

    def _require_same_run(self, played: Played) -> None:
        gate, ending = played.gate, played.ending
        if played.bugs:
            raise Unexplorable(f"agentic-chaos itself failed, not your agent: {played.bugs[0]}")
        blocked = [describe_effect(*effect[:3]) for effect in ending.effects if effect.blocked]
        require_no_effects(blocked, self._settings)
        if gate.halt:
            raise Unexplorable(
                f"{_REPLAY} parts from it at call {gate.halt.attempt.index}, "
                f"{gate.halt.attempt.call.label}. {gate.halt.reason}"
            )
        require_success(_REPLAY, ending, self._settings, self._launcher)
        for number, each in enumerate(gate.index.counted):
            # An edited agent may ask its model otherwise, but must still make every write.
            needed = each.call.write or (self._just_recorded and each.call.kind == "model")
            if needed and each.entry.succeeded and each.position not in gate.spoken_for:
                raise Unexplorable(f"{_REPLAY} never made call {number}, {each.call.label}.")
        if not played.facts:
            raise Unexplorable(f"{_REPLAY} made no call.")

    def _baseline(self, played: Played) -> Baseline:
        said = what_was_said(played.gate.attempts)
        answer = Answer(said, self.outputs)
        recorded = Answer(said, self.outputs[:1]).lines
        if recorded and not Answer(said, self.outputs[-1:]).lines:
            raise Unexplorable(f"{_REPLAY} did not print the answer: {recorded[0].text[:200]}")
        pattern, ending = self._settings.gave_up_pattern(), played.ending
        says_gave_up = bool(pattern and pattern.search(ending.stdout + ending.stderr))
        seconds = max(self._recording.seconds, ending.seconds)
        return Baseline(played.facts, answer, seconds, says_gave_up)
