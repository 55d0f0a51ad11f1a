"""Whether a trial that exited 0 did the task: its writes, and then its answer."""

from typing import NamedTuple

from agentic_chaos.chaos.attempt import Attempt, Facts, read_reply
from agentic_chaos.contracts import wire_rules
from agentic_chaos.process.ending import Ending
from agentic_chaos.protocols.identity import opening
from agentic_chaos.recording.shapes import host_of
from agentic_chaos.search.answer import Answer
from agentic_chaos.search.quotes import was_printed, words_of
from agentic_chaos.search.replayer import Replayer
from agentic_chaos.trials.check import Check


class Undecided(Exception):
    """The evidence ends here."""


class Baseline(NamedTuple):
    """What the agent does in a replay with no fault."""

    facts: list[Facts]
    answer: Answer
    seconds: float
    says_gave_up: bool
    """Its output matches `--gave-up` even so."""


class Rightness(NamedTuple):
    gate: Replayer
    facts: list[Facts]
    ending: Ending
    baseline: Baseline
    check: Check
    fault_class: str

    def is_certain(self) -> bool:
        try:
            return bool(self.baseline.answer.lines) and self.flaw() is None
        except Undecided:
            return False

    def flaw(self) -> str | None:
        """None if the trial is right."""
        ruling = self.check.rule(self.ending)
        if self.fault_class == "semantic" and ruling is None:
            raise Undecided("Only --expect or --check can judge a semantic fault.")
        if missing := self._missing_write():
            return missing
        if ruling:
            return None if ruling.right else ruling.reason
        answer = self.baseline.answer
        if not answer.lines:
            if self.fault_class in ("harmless", "transient") or self._fell_back():
                return None
            raise Undecided("It prints no answer to compare. Add --expect or --check.")
        line = answer.first_missing(self.ending.stdout, self._unheard_words())
        if line is None:
            return None
        if self.gate.heard_live_model and not self._ended_on_a_spoilt_reply():
            if self._finished_in_other_words():
                return None
            raise Undecided("The real model answered in other words. Add --expect or --check.")
        return f"did not print its answer: {line.rstrip('.')}"

    def _fell_back(self) -> bool:
        """A fallback that got the task done leaves the same writes, and nothing else to go by."""
        return self.fault_class == "permanent" and not self._failed_tools()

    def _missing_write(self) -> str | None:
        gate, landed = self.gate, wire_rules.landings(self.facts)
        for key, meant in wire_rules.landings(self.baseline.facts).items():
            if len(landed.get(key, ())) >= (1 if meant[0].idempotent else len(meant)):
                continue
            hosts = {host_of(each.call) for each in gate.index.counted if each.shape.key == key}
            if hosts & gate.read_live_hosts:
                raise Undecided(
                    "It read a real service, which already shows the clean run's write."
                )
            if hosts & gate.read_ahead_hosts and any(f.fingerprint == key for f in self.facts):
                raise Undecided("It checked on a failed write, which the recording shows as made.")
            if any(each.sent and each.call.write for each in gate.attempts):
                raise Undecided("It made another write than the clean run did.")
            return f"never made the write {meant[0].label}"
        return None

    def _last_model_calls(self) -> list[Attempt]:
        """The last one, or with conversations held at once, the last of each."""
        models = [each for each in self.gate.attempts if each.call.kind == "model"]
        if self.baseline.answer.replies == 1:
            return models[-1:]
        by_conversation = {opening(each.call): each for each in models}
        latest = sorted(by_conversation.values(), key=lambda each: each.index)
        return latest[-self.baseline.answer.replies :]

    def _ended_on_a_spoilt_reply(self) -> bool:
        hit = (a for a in self._last_model_calls() if a.fault and (a.damaged or a.errored))
        meant = (read_reply(attempt.call, attempt.served) for attempt in hit)
        return any(reply is None or not was_printed(reply, self.ending.stdout) for reply in meant)

    def _finished_in_other_words(self) -> bool:
        replies = [None if a.errored else a.model_reply for a in self._last_model_calls()]
        whole = all(r and r.stop == "stop" and was_printed(r, self.ending.stdout) for r in replies)
        return bool(replies) and whole and not self._failed_tools()

    def _failed_tools(self) -> set[str]:
        """A write whose reply was lost has still done its work."""
        done = {each.fingerprint for each in self.facts if each.landed or not each.failed}
        return _heard_tools(self.baseline.facts) - done

    def _unheard_words(self) -> set[str]:
        unheard = self._failed_tools()
        recorded = (each for each in self.gate.index.counted if each.shape.key in unheard)
        bodies = (each.entry.response.body for each in recorded if each.entry.response)
        return {word for body in bodies for word in words_of(body.decode(errors="replace"))}


def _heard_tools(facts: list[Facts]) -> set[str]:
    return {fact.fingerprint for fact in facts if fact.role == "tool" and not fact.failed}
