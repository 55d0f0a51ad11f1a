"""Chooses the stand-in's reply: the next step, the last one again, or an apology."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.identity import Identity
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall, Turn
from agentic_chaos.protocols.providers.rounds import CallResult
from agentic_chaos.protocols.service import TOO_LONG_BYTES
from agentic_chaos.recording.index import Recorded
from agentic_chaos.recording.stand_in import replies
from agentic_chaos.recording.stand_in.believing import explains, gap_in, shows_failure
from agentic_chaos.recording.stand_in.placing import Placer, Tail, is_whole, likeness
from agentic_chaos.recording.stand_in.progress import Progress
from agentic_chaos.recording.stand_in.script import (
    Script,
    Step,
    Words,
    content_of,
    newest_of,
    text_of,
    words_in,
)
from agentic_chaos.support.cached import cached_property
from agentic_chaos.verdict.trace import Gap, Move, Part

MAX_FAILURES = 3


class _Choice(NamedTuple):
    step: Step
    reply: ModelReply
    move: Move | None = None
    gap: Gap | None = None


class _Asked:
    def __init__(self, call: Call, turns: Sequence[Turn], identity: Identity) -> None:
        self.call = call
        self.turns = turns
        self._identity = identity

    @cached_property
    def words(self) -> Words:
        """Of its turns, without noise and without the system prompt. A long history is slow."""
        return words_in(self._identity.turns)

    @property
    def newest_words(self) -> Words:
        """Those of `words` that follow the model's latest turn, or some of them."""
        fields = self._identity.fields[2:][-self._identity.newest :]
        return words_in(text for role, text in fields if role != "system")


class StandIn:
    """For one trial, whose gate holds a lock around each call.

    A nudge after a cut text may ask for the rest or for all of it, in any words. `resumes` chooses,
    and `guessed` tells that it mattered, so that the trial can be tried both ways.
    """

    def __init__(self, script: Script, attempts: list[Attempt], *, resumes: bool) -> None:
        self.guessed = False
        self._script = script
        self._attempts = attempts
        self._resumes = resumes
        self._progress = Progress(attempts)
        self._placer = Placer(script, self._progress)
        self._stored: Json = {}
        self._remembered: set[Attempt] = set()

    def repeat(self, attempt: Attempt, recorded: Recorded) -> Response | None:
        """Told of each recorded request. One that was answered whole before gets a new reply."""
        position = recorded.position
        again = recorded.call.dialect and self._progress.was_heard(position)
        if again and (step := self._script.steps.get(position)):
            return self._say(attempt, attempt.call, _Choice(step, step.reply))
        self._progress.note(attempt, position)
        return None

    def answer(self, attempt: Attempt, call: Call) -> Response | None:
        """None if only the real model can tell what it would say."""
        dialect, body = call.dialect, call.json or {}
        if dialect is None or call.acts or self._progress.has_semantic_fault:
            return None
        whole = dialect.recall(body, self._recall) or body
        if rejection := self._rejection(attempt, call, whole):
            attempt.source = "ours"
            return rejection
        dialect.follow(whole)
        turns = dialect.turns(whole)
        asked = _Asked(call, turns, attempt.identity)
        if not turns or (choice := self._choose(asked)) is None:
            return None
        if (reply := replies.fitted(choice.reply, choice.step, call)) is not None:
            choice = choice._replace(reply=reply)
        elif any(each.error_kind == "context" for each in self._progress.lost()):
            return None  # It wants the history summed up.
        else:
            choice = self._apologise(choice.step, asked)
        if choice.move == "apology" and choice.reply == self._script.last_after(choice.step).reply:
            return None  # Its answers have a form with no room for one.
        attempt.source = "stand-in"
        return self._say(attempt, call, choice)

    def _rejection(self, attempt: Attempt, call: Call, whole: Json) -> Response | None:
        assert call.dialect is not None
        index = self._script.index
        size = len(call.body)
        if size > TOO_LONG_BYTES and size > 2 * max(len(e.call.body) for e in index.counted):
            return call.error("context")
        if call.dialect.keeps_turns and (
            error := call.dialect.history_error(whole, index.waived_by(call))
        ):
            attempt.identity = attempt.identity._replace(history_error=error)
            return call.error("bad_request", message=error)
        return None

    def _choose(self, asked: _Asked) -> _Choice | None:
        tail = self._placer.tail_of(asked.turns)
        ahead = self._placer.next_question(asked.turns)
        if ahead and not (tail and tail.step.followers and _ends_alike(tail.step.followers, ahead)):
            return self._carry_on(ahead, asked)
        if tail is None:
            return self._open(asked)
        if tail.step.reply.tool_calls:
            return self._after_calls(tail, asked)
        return self._after_text(tail, asked)

    def _after_calls(self, tail: Tail, asked: _Asked) -> _Choice | None:
        step, lost = tail.step, self._progress.lost(tail.step)
        # Calls that came as text may be answered as text.
        in_words = not tail.turns[-1].tool_calls
        as_text = words_in([text_of(newest_of(asked.turns))] if in_words else [])

        def is_done(place: int) -> bool:
            true = step.results[place] if place < len(step.results) else None
            if true and as_text and not words_in([true.content]) - as_text:
                return True
            for got in _results_of(step.reply.tool_calls[place], tail):
                # Nothing tells a model that it has been given another call's result.
                if true and any(self._is_result(each, got) for each in step.results):
                    return True
                unusual = got.flagged and not (true and true.flagged)
                # A service's good answer to another question is no report of a failure.
                known = [] if self._progress.answered_instead(got.content, lost) else lost
                if not (unusual or shows_failure(true.content if true else "", got.content, known)):
                    return True
            return False

        calls = step.reply.tool_calls
        pending = tuple(call for place, call in enumerate(calls) if not is_done(place))
        # A repeat that ran with no fault may be turned away, since the write is there already.
        is_repeat = len(tail.turns) > 1 or self._progress.was_given_in_two_lives(step)
        turned_away = not lost and is_repeat and self._progress.lost_only_receipts(step)
        if pending and not turned_away:
            return self._again(step, ModelReply("", pending), asked)
        if not step.followers:
            return None
        return self._carry_on(self._follower_of(step, asked), asked)

    def _follower_of(self, step: Step, asked: _Asked) -> Step:
        if len(step.followers) == 1:
            return step.followers[0]
        return self._placer.likest(step.followers, asked.turns, asked.words)

    def _is_result(self, true: CallResult, got: CallResult) -> bool:
        return self._script.is_true_result(true, got._replace(call=true.call))

    def _after_text(self, tail: Tail, asked: _Asked) -> _Choice | None:
        step, said = tail.step, "".join(turn.text for turn in tail.turns)
        text, begun = step.reply.text, asked.turns[-1].role == "assistant"
        told = text_of(newest_of(asked.turns))
        follower = step.followers and self._follower_of(step, asked)
        if not is_whole(tail):
            if follower and not begun and not follower.prompt - asked.words:
                return self._carry_on(follower, asked)
            cut = said.strip() != "" and text.startswith(said)
            self.guessed |= cut and not begun
            resumes = cut and (begun or self._resumes)
            return _Choice(step, ModelReply(text[len(said) :]) if resumes else step.reply)
        if follower:
            true, lost = text_of(follower.newest), self._progress.lost(step)
            alike = (
                likeness(words_in([true]), words_in([told])) >= 0.5
                or not follower.prompt - asked.words
            )
            if not shows_failure(true, told, lost) and (alike or lost):
                return self._carry_on(follower, asked)
        return self._again(step, step.reply, asked)

    def _open(self, asked: _Asked) -> _Choice | None:
        """For a request that holds no reply as a turn, as in a chain of prompts."""
        step = self._placer.by_prompt(asked.turns, asked.words)
        if step is None:
            return None
        lost = self._progress.lost()
        if self._progress.is_lost(step):
            mends = step.reply.tool_calls and not replies.fitted(step.reply, step, asked.call)
            damaged = any(call.damaged and call.step == step.key for call in lost)
            if mends and damaged:
                return _Choice(step, ModelReply(step.reply.tool_calls[-1].arguments))
            return _Choice(step, step.reply)
        choice = self._carry_on(step, asked)
        if not (choice.gap and lost and explains(choice.gap.true, choice.gap.told, lost)):
            return choice
        # A prompt that grows holds the action whose result has failed.
        for source in self._placer.sources_of(step)[-1:]:
            if source.system == step.system and not source.prompt - step.prompt:
                return self._again(source, source.reply, asked)
        return self._apologise(step, asked)._replace(gap=choice.gap)

    def _carry_on(self, step: Step, asked: _Asked) -> _Choice:
        if self._progress.is_lost(step):  # Whatever it left out, it did so to get through.
            return _Choice(step, step.reply)
        before = step.parent if step.parent and not step.parent.reply.tool_calls else None
        needed = step.prompt + words_in([step.parent_text] if before else [])
        # An identity notes that each result is no error. Results that come as text do not.
        needed -= Words(false=sum(len(turn.results) for turn in step.newest))
        if needed.keys() <= asked.newest_words.keys():
            return _Choice(step, step.reply)
        pieces = [turn.text for turn in asked.turns if turn.role == "assistant"]
        has = asked.words + words_in([text_of(asked.turns), "".join(pieces)])
        lacking = needed.keys() - has.keys()
        if not lacking or self._progress.lost_only_receipts(step.parent):
            return _Choice(step, step.reply)
        told, true = text_of(newest_of(asked.turns)), text_of(step.newest)
        if before and lacking.isdisjoint(step.prompt):
            told, true = "".join(pieces[-1:]), step.parent_text
        lost = self._progress.lost(step.parent)
        if (
            not lost
            and (added := words_in([told]) - words_in([true]))
            and self._progress.gave(added)
        ):
            return _Choice(step, step.reply)  # A real service has moved on since the recording.
        gap = gap_in(told, true, lacking, self._script.said_from(step), lost)
        return _Choice(step, step.reply, gap=gap)

    def _again(self, step: Step, reply: ModelReply, asked: _Asked) -> _Choice:
        if self._progress.times_heard(step) >= MAX_FAILURES:
            return self._apologise(step, asked)
        return _Choice(step, reply, "again")

    def _apologise(self, step: Step, asked: _Asked) -> _Choice:
        return _Choice(
            step, replies.apology(self._script.last_after(step).reply, asked.call), "apology"
        )

    def _say(self, attempt: Attempt, call: Call, choice: _Choice) -> Response:
        step, reply, move, gap = choice
        if move == "apology":
            attempt.part = Part("", move, gap)
            return replies.response_to(call, step, reply, attempt.index)
        if heard := self._progress.times_heard(step):
            pieces = self._script.free_text_written(step)
            reply, move = replies.in_other_words(reply, pieces, heard - 1), "again"
        attempt.part = Part(step.key, move, gap)
        self._progress.note(attempt, step.recorded.position)
        response = replies.response_to(call, step, reply, attempt.index)
        said = call.dialect and call.dialect.read(response)
        for each in said.tool_calls if said else ():
            if each.id != each.name:
                self._progress.call_ids[each.id] = step
        return response

    def _recall(self, name: str) -> list[Any] | None:
        """What the provider would have stored under an id, had it given this trial's replies."""
        for attempt in self._attempts:
            dialect, body = attempt.call.dialect, attempt.call.json or {}
            if dialect and attempt not in self._remembered and (reply := attempt.delivered):
                self._remembered.add(attempt)
                whole = dialect.recall(body, self._stored.get) or body
                if message := dialect.message(reply):
                    self._stored |= dialect.to_store(body, whole, message)
        return self._stored.get(name)


def _results_of(call: ToolCall, tail: Tail) -> list[CallResult]:
    """A result is of the call that it has the most in common with: an id, a name, arguments."""

    def fit(one: ToolCall, other: ToolCall) -> tuple[bool, bool, float]:
        same = one.id == other.id != one.name or content_of(one) == content_of(other)
        alike = likeness(words_in([one.arguments]), words_in([other.arguments]))
        return same, one.name == other.name, alike

    calls = tail.step.reply.tool_calls
    return [
        result
        for result in tail.results
        if fit(call, result.call) == max(fit(each, result.call) for each in calls)
    ]


def _ends_alike(steps: Sequence[Step], other: Step) -> bool:
    return any(text_of(step.newest[-1:]) == text_of(other.newest) for step in steps)
