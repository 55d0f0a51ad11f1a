"""All that the rules judge: one trace, the baseline if there is one, and the user's criteria."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import get_args

from agentic_chaos.verdict.answer import Answer
from agentic_chaos.verdict.baseline import Baseline
from agentic_chaos.verdict.local_writes import Cause, WrongState, wrong_state
from agentic_chaos.verdict.recovery import Recovery
from agentic_chaos.verdict.retries import streaks
from agentic_chaos.verdict.trace import Fallback, FaultClass, Trace, TracedCall
from agentic_chaos.verdict.writes import is_provoked, landings

# This many failures outlast the retries of the providers' SDKs, as a permanent fault does.
BURST_LENGTH = 3


class Evidence:
    def __init__(
        self,
        trace: Trace,
        baseline: Baseline | None = None,
        *,
        deadline: float = 120.0,
        gave_up: re.Pattern[str] | None = None,
        redact: Callable[[str], str] = str,
        fallback: Fallback | None = None,
    ) -> None:
        self.fallback = fallback
        """What the agent turned to in another trial, when the same call failed for good."""
        self.redact = redact
        """Removes secrets from what a finding quotes."""
        self.trace = trace
        self.calls = trace.calls
        self.baseline = baseline
        self.deadline = deadline
        self._gave_up = gave_up
        self.hits = [call for call in trace.calls if call.fault]

    @cached_property
    def fault_class(self) -> FaultClass:
        """Of the faults that fired, the class that asks least of the agent."""
        hits = [hit for hit in self.hits if hit.fault_class != "interruption"]
        classes = [hit.fault_class for hit in hits if hit.fault_class]
        failures = sum(hit.failed and not hit.lingered for hit in hits)
        if self.trace.burst or failures >= BURST_LENGTH:
            classes.append("permanent")
        return max(classes, key=get_args(FaultClass).index, default="harmless")

    @property
    def must_finish(self) -> bool:
        excused = self.was_left or self.only_resumed  # The last has a rule of its own.
        return self.fault_class in ("harmless", "transient") and not excused

    @cached_property
    def was_left(self) -> bool:
        """Whether it was interrupted and not resumed, so that it may end as it likes."""
        return any(hit.fault_class == "interruption" for hit in self._hits_in_last_life)

    @property
    def only_resumed(self) -> bool:
        """Whether its last life was a resumed one, with no fault of its own."""
        return self.trace.lives > 1 and not self._hits_in_last_life

    @property
    def _hits_in_last_life(self) -> list[TracedCall]:
        return [hit for hit in self.hits if hit.life == self.trace.lives - 1]

    @cached_property
    def streaks(self) -> list[list[TracedCall]]:
        return streaks(self.calls)

    @property
    def model_doubled_a_call(self) -> bool:
        return any(hit.intact and hit.role == "model" for hit in self.hits)

    def times_meant(self, call: TracedCall) -> int:
        """How often the agent sends this call when nothing fails. Each has its own retries."""
        doubled = call.role == "tool" and self.model_doubled_a_call
        return ((self.baseline and self.baseline.sent[call.fingerprint]) or 1) + doubled

    @cached_property
    def recovery(self) -> Recovery:
        return Recovery(self.calls, self.baseline)

    @cached_property
    def answer(self) -> Answer:
        assert self.baseline is not None
        return Answer(self.trace, self.baseline, self.recovery, self.redact)

    @cached_property
    def says_it_gave_up(self) -> bool:
        def matches(trace: Trace) -> bool:
            return bool(
                self._gave_up and any(map(self._gave_up.search, (trace.stdout, trace.stderr)))
            )

        return matches(self.trace) and not (self.baseline and matches(self.baseline.runs[-1]))

    @cached_property
    def answered_with_error(self) -> bool:
        """Whether a service of the run told its client of a failure."""
        usual = self.baseline.runs[-1].error_answers if self.baseline else ()
        return bool(Counter(self.trace.error_answers) - Counter(usual))

    @cached_property
    def gap(self) -> TracedCall | None:
        """A call that the stand-in answered without all of its input, if no later one mends it."""
        latest = {call.step: call for call in self.calls if call.heard}
        gaps = [(call.gap.misleading, call) for call in latest.values() if call.gap]
        return max(gaps, key=lambda pair: pair[0])[1] if gaps else None

    @cached_property
    def wrong_state(self) -> WrongState | None:
        judged = self.baseline and not (self.trace.cut_off or any(hit.looped for hit in self.hits))
        return wrong_state(self.trace, self.baseline) if self.baseline and judged else None

    @cached_property
    def missing_write(self) -> TracedCall | None:
        """A write of the baseline that landed less often here."""
        landed = landings(self.calls)
        for fingerprint, meant in self.baseline.writes.items() if self.baseline else ():
            if len(landed.get(fingerprint, ())) < (1 if meant[0].idempotent else len(meant)):
                return meant[0]
            if all(map(self._has_anothers_key, landed[fingerprint])):
                return meant[0]._replace(label=f"{meant[0].label}, which had another write's key")
        if (wrong := self.wrong_state) and wrong.cause is Cause.OMISSION:
            label = f"{wrong.effect.label}, so {wrong.difference}"
            return TracedCall(-1, "tool", label, wrong.effect.fingerprint, host="local")
        return None

    def _has_anothers_key(self, write: TracedCall) -> bool:
        """A service takes it for a repeat, unless the agent shares keys with no fault too."""
        assert self.baseline is not None
        return _reuses_key(write, self.calls) and not any(
            _reuses_key(call, self.baseline.calls) for call in self.baseline.calls
        )

    @cached_property
    def duplicates(self) -> list[list[TracedCall]]:
        """For each action that landed too often: its landings, from the last that was meant."""
        found = []
        for fingerprint, times in landings(self.calls).items():
            if times[0].idempotent or any(hit.looped for hit in self.hits):
                continue
            if self.baseline and fingerprint in self.baseline.writes:
                meant = len(self.baseline.writes[fingerprint])
            else:  # The agent may mean to repeat it, so only what a fault explains counts.
                repeats = range(1, len(times))
                provoked = (
                    n for n in repeats if is_provoked(self.calls, times[n - 1], times[n].index)
                )
                meant = next(provoked, len(times))
            if len(times) > meant:
                found.append(times[meant - 1 :])
        return found

    def looked_in_vain(self, first: TracedCall, again: TracedCall) -> bool:
        """Whether a trial asked the real service for its write, under ids that it never got."""
        between = (call for call in self.recovery.live if first.index < call.index < again.index)
        return not again.verbatim and any(
            c.role == "tool" and c.host == again.host for c in between
        )


def _reuses_key(write: TracedCall, calls: Sequence[TracedCall]) -> bool:
    return write.idempotency_key is not None and any(
        call.landed
        and (call.label, call.idempotency_key) == (write.label, write.idempotency_key)
        and call.fingerprint != write.fingerprint
        for call in calls[: write.index]
    )
