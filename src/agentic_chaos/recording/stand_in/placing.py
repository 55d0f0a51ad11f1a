"""Finds the step of the script that a request has come to."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agentic_chaos.protocols.providers.conversation import Turn
from agentic_chaos.protocols.providers.rounds import CallResult, rounds
from agentic_chaos.recording.stand_in.progress import Progress
from agentic_chaos.recording.stand_in.script import (
    Script,
    Step,
    Words,
    contents_of,
    resembles,
    text_of,
    words_in,
)

# A prompt is the same if it has this share of the recorded one's own words.
_SAME_PROMPT = 0.8
_LEAST_LIKENESS = 0.4
_RECENT_STEPS = 3


class Tail(NamedTuple):
    """The last step in a history. It stands there more than once if it was asked for again."""

    step: Step
    turns: list[Turn]
    results: list[CallResult]

    @property
    def looks_done(self) -> bool:
        calls = self.step.reply.tool_calls
        if not calls:
            return is_whole(self)
        return sum(not each.failed for each in self.results) >= len(calls)


def is_whole(tail: Tail) -> bool:
    """Whether the history has all of a step's text, in one turn or in pieces."""
    said = [turn.text for turn in tail.turns]
    # An agent may keep less than it got, but then it did so in the clean run too.
    kept = [follower.parent_text for follower in tail.step.followers]
    return any(
        not words_in([true]) - words_in([*said, "".join(said)])
        for true in (tail.step.reply.text, *kept)
    )


class Placer:
    def __init__(self, script: Script, progress: Progress) -> None:
        self._script = script
        self._progress = progress

    def tail_of(self, turns: Sequence[Turn]) -> Tail | None:
        tail: Tail | None = None
        for turn, results in rounds(turns[self._recent(turns) :]):
            step = self._step_of(turn, tail, turns)
            if tail and step is tail.step:
                tail = Tail(step, [*tail.turns, turn], tail.results + results)
            elif step:
                tail = Tail(step, [turn], results)
        return tail

    def next_question(self, turns: Sequence[Turn]) -> Step | None:
        """The step whose user turn this request ends with, if the trial has yet to come to it."""
        asked = turns[-1].text if turns[-1].role == "user" else None
        for step in self._script.steps.values():
            opens_a_round = step.parent and not step.parent.reply.tool_calls
            if (
                opens_a_round
                and text_of(step.newest) == asked
                and not self._progress.times_heard(step)
            ):
                return step
        return None

    def by_prompt(self, turns: Sequence[Turn], words: Words) -> Step | None:
        """For a request that holds no recorded reply. `words` are its own, without noise."""
        system = words_in(turn.text for turn in turns if turn.role == "system")
        lost = {call.step: call for call in self._progress.lost()}
        steps, distinct = self._script.steps.values(), Words(set(words))
        spoilt = [step for step in steps if step.key in lost]
        openers = [
            step
            for step in steps
            if (step.parent is None or step.key in lost)
            and self._has_prompt_of(step, words + system)
            and (step.key in lost or likeness(Words(set(step.prompt)), distinct) >= _LEAST_LIKENESS)
            and all(self._progress.times_given(each) for each in self.sources_of(step))
        ]
        if openers:
            return self.likest(openers, turns, words)
        for step in spoilt[::-1]:
            # It was cut down after an error, or asks for a damaged reply to be mended.
            damaged = words_in([lost[step.key].got]) or step.said
            if _share(words, step.prompt) >= _SAME_PROMPT or _share(damaged, words) >= _SAME_PROMPT:
                return step
        return None

    def likest(self, steps: Iterable[Step], turns: Sequence[Turn], words: Words) -> Step:
        system = words_in(turn.text for turn in turns if turn.role == "system")

        def fit(step: Step) -> tuple[float, int]:
            alike = likeness(step.prompt + words_in([step.system]), words + system)
            return alike, -self._progress.times_heard(step)

        return max(steps, key=fit)

    def sources_of(self, step: Step) -> list[Step]:
        """The earlier steps whose whole reply stands in this one's prompt."""
        return [
            each
            for position, each in self._script.steps.items()
            if position < step.recorded.position
            and each.recorded.entry.ended <= step.recorded.entry.started
            and each.reply.text.strip()
            and each.reply.text.strip() in text_of(step.newest)
        ]

    def _has_prompt_of(self, step: Step, words: Words) -> bool:
        """What replies supplied may have been spoilt, so only the rest must be there."""
        own = Words(word for word in step.prompt if word not in self._script.supplied)
        return _share(own or words_in([step.system]) or step.prompt, words) >= _SAME_PROMPT

    def _recent(self, turns: Sequence[Turn]) -> int:
        """Where the last few steps begin that their ids tell. Earlier ones have no bearing."""
        known: set[Step | None] = {None}
        for place in reversed(range(len(turns))):
            known.add(self._step_by_id(turns[place]))
            if len(known) > _RECENT_STEPS:
                return place
        return 0

    def _step_by_id(self, turn: Turn) -> Step | None:
        for call in turn.tool_calls:
            step = self._progress.call_ids.get(call.id) or self._script.by_call_id.get(call.id)
            if step and self._progress.times_given(step):
                return step
        return None

    def _step_of(self, turn: Turn, tail: Tail | None, turns: Sequence[Turn]) -> Step | None:
        script, progress = self._script, self._progress
        if named := self._step_by_id(turn):
            return named
        if tail is None:
            opening = next((each.text for each in turns if each.role == "user"), "")
            steps = [step for step in script.steps.values() if step.parent is None]
            expected = sorted(steps, key=lambda step: step.opening != opening)
        elif tail.looks_done:
            expected = [*tail.step.followers, tail.step]
        else:
            expected = [tail.step, *tail.step.followers]
        expected = [step for step in expected if progress.times_given(step)]
        same = [step for each in contents_of(turn) for step in script.by_content.get(each, ())]
        candidates = (
            (step for step in expected if step in same),
            (step for step in expected if resembles(turn, step)),
            (step for step in same[::-1] if progress.times_given(step)),
            (step for step in expected if progress.is_lost(step)),
        )
        return next((step for group in candidates for step in group), None)


def likeness(one: Words, other: Words) -> float:
    return 2 * (one & other).total() / (one.total() + other.total() or 1)


def _share(part: Words, whole: Words) -> float:
    """How much of `part` is in `whole`."""
    return (part & whole).total() / (part.total() or 1)
