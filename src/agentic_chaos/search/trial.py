"""One trial, from its order to its judged result. Local and cluster searches both run this."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.search.judge import Judge, Played
from agentic_chaos.search.replayer import OUTWAITED
from agentic_chaos.search.rightness import Baseline
from agentic_chaos.search.sites import Opening, openings
from agentic_chaos.search.stage import Stage
from agentic_chaos.support.text import excerpt
from agentic_chaos.trials import timeline
from agentic_chaos.trials.findings import Symptom

# A report keeps this much of each trial: calls from its first fault on, and the end of its output.
MAX_TIMELINE_ROWS = 24
MAX_OUTPUT_CHARACTERS = 600
_MAX_DETAIL_CHARACTERS = 400


class Order(NamedTuple):
    schedule: Schedule
    scout_for: tuple[str, ...] = ()
    """If the agent survives, find where these faults could strike next."""
    fresh: bool = False
    real_time: bool = False
    whole_output: bool = False


class Trial(NamedTuple):
    """Plain, redacted data."""

    schedule: Schedule
    outcome: str
    """"right", "stopped" (on purpose, as its fault allows), "failed" or "inconclusive"."""
    symptoms: list[Symptom]
    reason: str
    """Why it could not be judged to its end, if it could not."""
    seconds: float
    """On the trial's clock."""
    ending: str
    stdout: str
    stderr: str
    timeline: list[timeline.Row]
    calls: int
    next_openings: list[Opening]
    sat_out: bool = False
    """A fresh process sat through a whole stall on the real clock. That needs no repeat."""

    def as_json(self) -> Json:
        return {
            "schedule": str(self.schedule),
            "outcome": self.outcome,
            "findings": [{"kind": each.kind, "detail": each.detail} for each in self.symptoms],
            **{name: getattr(self, name) for name in self._fields[3:-2]},
        }


class Runner(Protocol):
    @property
    def places(self) -> int:
        """How many trials run at once."""

    def run(self, orders: Iterable[Order]) -> Iterator[Trial]:
        """The orders' trials, started in order and given as they end."""


class Bench:
    """Thread-safe."""

    def __init__(self, stage: Stage, baseline: Baseline, anchored: frozenset[str]) -> None:
        self.stage = stage
        self.baseline = baseline
        self.anchored = anchored
        self._faults_by_request: dict[str, tuple[str, ...]] = {}

    def run(self, order: Order, on_idle: Callable[[], None] = lambda: None) -> Trial:
        played = self.stage.play(
            order.schedule, fresh=order.fresh, real_time=order.real_time, on_idle=on_idle
        )
        outcome, symptoms, reason = Judge(played, self.baseline, self.stage.settings).judge()
        redactor, ending = self.stage.launcher.redactor, played.ending
        hits = [number for number, fact in enumerate(played.facts) if fact.fault]
        shown = slice(None)
        if not order.whole_output:
            shown = slice(min(hits, default=0), min(hits, default=0) + MAX_TIMELINE_ROWS)
        attempts = played.gate.attempts[: len(played.facts)]
        kept = 0 if order.whole_output else MAX_OUTPUT_CHARACTERS

        stdout, stderr = (
            redactor.text(text[-100 * kept :])[-kept:] for text in (ending.stdout, ending.stderr)
        )

        def brief(text: str) -> str:
            return excerpt(redactor.text(text), _MAX_DETAIL_CHARACTERS)

        return Trial(
            order.schedule,
            outcome,
            [
                each._replace(detail=brief(each.detail), cause=brief(each.cause))
                for each in symptoms
            ],
            brief(reason),
            round(ending.seconds, 3),
            timeline.ending_of(ending),
            stdout,
            stderr,
            timeline.rows(attempts[shown], played.facts[shown], played.gate.notes, redactor),
            len(played.facts),
            self._scout(played, order)[hits[-1] + 1 :] if outcome == "right" else [],
            ending.stopped == OUTWAITED
            and not ending.forked
            and ending.real_seconds >= self.stage.settings.patience,
        )

    def _scout(self, played: Played, order: Order) -> list[Opening]:
        if not order.scout_for:
            return []
        in_a_race = any(strike.anchor for strike in order.schedule.strikes)
        anchored = None if in_a_race else self.anchored
        return openings(played, order.scout_for, anchored, self._faults_by_request)
