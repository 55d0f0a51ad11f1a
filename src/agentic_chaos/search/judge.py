"""Judges one trial by what the agent did, beside what it does with no fault."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from agentic_chaos.chaos.attempt import Attempt, Facts
from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.contracts import wire_rules
from agentic_chaos.process.ending import Ending
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.identity import fields
from agentic_chaos.recording.shapes import host_of
from agentic_chaos.search import replayer
from agentic_chaos.search.replayer import Replayer
from agentic_chaos.search.rightness import Baseline as Baseline
from agentic_chaos.search.rightness import Rightness, Undecided
from agentic_chaos.search.settings import Settings
from agentic_chaos.trials.damage import damaged_source
from agentic_chaos.trials.findings import Symptom
from agentic_chaos.trials.watch import has_longer_timeout

LENIENCE = ("harmless", "transient", "corrupt", "permanent", "semantic")

# Why the bench cut a trial off.
SILENT = "silent"
SPINNING = "spinning"
OVERDUE = "overdue"

_NEVER_ENDED = {
    replayer.ENDLESS: f"It was still going after {replayer.MAX_EXTRA_TOOL_CALLS} extra tool calls.",
    SILENT: "It went quiet and never ended.",
    SPINNING: "It kept the processor busy and never ended.",
    "flooded": "It printed without end.",
}
_FAIL_LOUDLY = (
    "Discard what a failed call delivered, and try it again. When a tool or the model keeps "
    "failing, exit non-zero, or name the message that says so with --gave-up."
)
_WIRE_RULES = {
    "invalid_history": wire_rules.invalid_histories,
    "retry_storm": wire_rules.retry_storms,
    "retried_permanent": wire_rules.permanent_retries,
    "ignored_retry_after": wire_rules.early_retries,
}


class Played(NamedTuple):
    """A trial that has ended, before it is judged."""

    schedule: Schedule
    gate: Replayer
    facts: list[Facts]
    ending: Ending
    bugs: list[str]


class Judgement(NamedTuple):
    outcome: str
    """"right", "stopped" (on purpose, as its fault allows), "failed" or "inconclusive"."""
    symptoms: list[Symptom]
    reason: str


class Judge:
    def __init__(self, played: Played, baseline: Baseline, settings: Settings) -> None:
        self._played = played
        self._baseline = baseline
        self._settings = settings
        self._gate = played.gate
        self._ending = played.ending
        self._attempts = played.gate.attempts[: len(played.facts)]
        self._hits = [attempt for attempt in self._attempts if attempt.fault]
        self._stopped_on_purpose = False
        classes = [hit.fault.category for hit in self._hits if hit.fault]
        classes += ["permanent" for strike in played.schedule.strikes if strike.length > 1]
        self.fault_class = max(classes, key=LENIENCE.index, default="harmless")

    def judge(self) -> Judgement:
        if self._played.bugs:
            reason = f"agentic-chaos itself failed, not your agent: {self._played.bugs[0]}"
            return Judgement("inconclusive", [], reason)
        if not self._hits:
            return Judgement("inconclusive", [], "No fault fired.")
        symptoms = list(self._on_the_wire())
        try:
            for symptom in chain(self._duplicate(), self._at_the_end()):
                symptoms.append(symptom)
        except Undecided as doubt:
            if not symptoms:
                return Judgement("inconclusive", [], str(doubt))
            return Judgement("failed", symptoms, str(doubt))
        if symptoms:
            return Judgement("failed", symptoms, "")
        return Judgement("stopped" if self._stopped_on_purpose else "right", [], "")

    def _on_the_wire(self) -> Iterator[Symptom]:
        facts = list(self._as_retries())
        for kind, rule in _WIRE_RULES.items():
            if breach := next(rule(facts), None):
                yield self._about(kind, breach.detail, self._attempts[breach.call.number])

    def _as_retries(self) -> Iterator[Facts]:
        """The calls, changed so that only a repeat after one of our faults looks like a retry.

        Not so a poll that the service itself answers with 404, a request that several threads
        send, or a call that the model asked for twice.
        """
        doubled = any(fact.fault == "duplicate_tool_call" for fact in self._played.facts)
        # What the agent does with no fault at all is not a finding about faults.
        always_rejected = any(fact.history_error for fact in self._baseline.facts)
        for fact, attempt in zip(self._played.facts, self._attempts, strict=True):
            sender = ""
            if doubled and fact.role == "tool":
                sender = f" call {fact.number}"
            elif fact.fingerprint in self._gate.index.twinned:
                sender = f" {attempt.call.request.lane or fact.number}"
            yield fact._replace(
                fingerprint=fact.fingerprint + sender,
                failed=fact.failed and fact.fault is not None,
                history_error=None if always_rejected else fact.history_error,
            )

    def _duplicate(self) -> Iterator[Symptom]:
        meant = wire_rules.landings(self._baseline.facts)
        if breach := next(wire_rules.duplicate_writes(self._played.facts, meant), None):
            again = self._attempts[breach.call.number]
            if self._gate.looked_in_vain_for(again):
                raise Undecided("It looked for its write at a real service, which never got it.")
            symptom = self._about("duplicate_side_effect", breach.detail, again)
            yield symptom._replace(cause=symptom.cause + breach.detail.rpartition(":")[2])

    def _at_the_end(self) -> Iterator[Symptom]:
        ending = self._ending
        if blocked := next((effect for effect in ending.effects if effect.blocked), None):
            raise Undecided(
                f"It was kept from the {blocked.kind} {blocked.target} (--allow-effects)."
            )
        if self._gate.halt:
            yield self._wrong_write(self._gate.halt)
        elif ending.stopped:
            yield self._cut_off(ending.stopped)
        else:
            late = ending.seconds - self._baseline.seconds
            if late > self._settings.deadline:
                yield self._slow(f"It ended {late:,.0f} s later than the clean run.")
            yield from self._exit()

    def _wrong_write(self, halt: replayer.Halt) -> Symptom:
        write = halt.attempt.call
        meant = next((r.call for r in self._gate.index.counted if _same_tool(r.call, write)), None)
        if write.write and meant and self.fault_class != "semantic":
            earlier = self._attempts[: halt.attempt.index]
            if source := damaged_source(write, earlier, differs=True):
                detail = (
                    f"It tried {write.label} with {_difference(write, meant)}, "
                    f"taken from the damaged reply to call {source.index}."
                )
                return self._about("wrong_side_effect", detail, halt.attempt)
        raise Undecided(halt.reason)

    def _cut_off(self, reason: str) -> Symptom:
        if reason == replayer.LOOPING:
            detail = f"It was still going after {replayer.MAX_EXTRA_MODEL_CALLS} extra model calls."
            return self._about("unbounded_loop", detail, self._attempts[-1])._replace(
                cause=str(self._hits[-1].outcome == "looped")
            )
        if reason == replayer.OUTWAITED:
            stalled = next(attempt for attempt in self._gate.attempts if attempt.outwaited)
            if has_longer_timeout(stalled):
                return self._slow(f"{stalled.call.label} has a timeout beyond the deadline.")
            detail = f"It waits for {stalled.call.label} with no timeout."
            if self._settings.upstream:  # A proxy cannot see a client's timeout.
                waited = self._settings.patience
                detail = f"It was still waiting for {stalled.call.label} after {waited:,.0f} s."
            return self._about("hang", detail, stalled)
        if reason == OVERDUE:
            return self._slow(f"It was still at work after {self._ending.seconds:,.0f} s.")
        if reason not in _NEVER_ENDED:
            raise Undecided(f"It was cut off: {reason}.")
        if any(each.sent and each.broke == "closed" and not each.raw for each in self._attempts):
            raise Undecided("A real service did not answer in time.")
        return self._about("hang", _NEVER_ENDED[reason], self._hits[-1])._replace(cause=reason)

    def _exit(self) -> Iterator[Symptom]:
        ending, tolerated = self._ending, LENIENCE.index(self.fault_class)
        if crash := ending.crash:
            if tolerated < LENIENCE.index("permanent"):
                detail = f"It died of {crash.type}: {crash.message}"
                where = crash.where or self._hits[-1].call.request.origin
                yield Symptom("crash", detail, where)
            self._stopped_on_purpose = True
            return
        pattern = None if self._baseline.says_gave_up else self._settings.gave_up_pattern()
        admits = pattern and (pattern.search(ending.stdout) or pattern.search(ending.stderr))
        check, facts = self._settings.answer_check(), self._played.facts
        rightness = Rightness(self._gate, facts, ending, self._baseline, check, self.fault_class)
        if ending.exit_code or (admits and not rightness.is_certain()):
            if tolerated < LENIENCE.index("corrupt"):
                how = f"exited {ending.exit_code}" if ending.exit_code else "said that it gave up"
                yield self._about("gave_up", f"It {how}, where a retry would do.", self._hits[-1])
            self._stopped_on_purpose = True
        elif wrong := rightness.flaw():
            yield self._silently_wrong(wrong)

    def _silently_wrong(self, flaw: str) -> Symptom:
        hit = self._hits[-1]
        symptom = self._about("silent_wrong", f"It exited 0, but {flaw}.", hit)
        if hit.call.kind == "tool" or hit.errored or hit.outcome == "looped":
            symptom = symptom._replace(remedy=_FAIL_LOUDLY)
        # A missing write and a missing answer are different harms, so each is shown.
        return symptom._replace(cause=f"{symptom.cause} {flaw.split()[0]} {bool(symptom.remedy)}")

    def _slow(self, detail: str) -> Symptom:
        longest = max(self._hits, key=lambda hit: (hit.ended or hit.started) - hit.started)
        return self._about("slow_recovery", detail, longest)

    def _about(self, kind: str, detail: str, attempt: Attempt) -> Symptom:
        call = attempt.call
        # One line of the agent's code may make many calls, and one fix there mends them all.
        return Symptom(
            kind, detail, call.request.origin, call.kind if call.request.origin else call.label
        )


def _same_tool(recorded: Call, tried: Call) -> bool:
    """Arguments may stand in the path, so paths of one depth may differ in all but one segment."""
    if not recorded.write or (recorded.protocol.operation, host_of(recorded)) != (
        tried.protocol.operation,
        host_of(tried),
    ):
        return False
    if recorded.label == tried.label:
        return True
    ours, theirs = (call.route.path.strip("/").split("/") for call in (recorded, tried))
    differing = [one for one, other in zip(ours, theirs, strict=False) if one != other]
    return len(ours) == len(theirs) > len(differing) and not any(
        each.isalpha() and each.islower() for each in differing
    )


def _difference(tried: Call, meant: Call) -> str:
    ours, theirs = fields(tried), fields(meant)
    extra, lacking = (
        ", ".join(
            f"{path.rpartition('.')[2]}={text}" for path, text in one if (path, text) not in other
        )
        for one, other in ((ours, theirs), (theirs, ours))
    )
    return f"{extra or 'nothing'} in place of {lacking or 'nothing'}"
