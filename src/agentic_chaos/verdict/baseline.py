"""What the agent does with no fault."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import and_

from agentic_chaos.verdict.stable_output import StableOutput
from agentic_chaos.verdict.trace import Trace
from agentic_chaos.verdict.words import phrase_of, words_of
from agentic_chaos.verdict.writes import landings


class Baseline:
    """`runs` had no fault. `disturbed` had delays and other token counts, and went well."""

    def __init__(self, runs: Sequence[Trace], disturbed: Sequence[Trace] = ()) -> None:
        self.runs = runs
        self.disturbed = disturbed
        self.calls = runs[-1].calls
        self.seconds = max(run.seconds for run in runs)
        self.writes = landings(self.calls)
        self.sent = Counter(call.fingerprint for call in self.calls)
        heard = (Counter(c.fingerprint for c in run.calls if c.heard) for run in runs if run.calls)
        self.heard = reduce(and_, heard, self.sent)
        """How often every run got each call's reply."""

    @cached_property
    def output(self) -> StableOutput:
        plain, disturbed = ([run.stdout for run in runs] for runs in (self.runs, self.disturbed))
        return StableOutput(plain, disturbed, [call.reply for call in self.calls])

    @cached_property
    def printed(self) -> str:
        """The words of one run's stdout and stderr, as `phrase_of` gives them."""
        return phrase_of(words_of(f"{self.runs[-1].stdout}\n{self.runs[-1].stderr}"))
