"""What the offline model says next. It keeps no state: the history tells how far it has got."""

from collections.abc import Sequence
from typing import Any

from agentic_chaos.mock.filling import Filler
from agentic_chaos.mock.script import PlannedCall, ScriptStep, quoting
from agentic_chaos.protocols.json_data import Json, loads, spell
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall, ToolSpec, Turn
from agentic_chaos.protocols.providers.request_format import Demands
from agentic_chaos.protocols.providers.rounds import CallResult, rounds

MAX_ATTEMPTS = 4
MAX_QUOTED_CHARACTERS = 500


def next_reply(
    turns: Sequence[Turn],
    tools: Sequence[ToolSpec],
    demands: Demands,
    script: Sequence[ScriptStep] = (),
) -> ModelReply:
    """The reply's tool calls have no ids yet."""
    state = _Conversation(turns, script)
    allowed = [t.name for t in tools if t.name in demands.tool_names or not demands.tool_names]
    if state.failures >= MAX_ATTEMPTS:
        step = ScriptStep()
    elif script:
        step = state.step
    else:
        done = {outcome.call.name for outcome in state.successes}
        left = tuple(PlannedCall(name) for name in allowed if name not in done)
        step = ScriptStep(calls=left[:1])

    calls = () if demands.tool_choice == "none" else step.calls
    if demands.tool_names:
        calls = tuple(call for call in calls if call.tool in demands.tool_names)
    if demands.tool_choice == "required" and not calls:
        calls = tuple(map(PlannedCall, allowed[-1:]))
    text = state.render(step.text)
    if calls:
        schemas = {tool.name: tool.parameters for tool in tools}
        return ModelReply(text, tuple(state.call(c, schemas.get(c.tool, {}), text) for c in calls))

    text = text or state.answer()
    if demands.schema is not None and not isinstance(loads(text), dict | list):
        text = spell(state.fill(demands.schema, "", text) if demands.schema else {"answer": text})
    return ModelReply(text)


class _Conversation:
    def __init__(self, turns: Sequence[Turn], script: Sequence[ScriptStep]) -> None:
        self._turns = turns
        self._ahead = list(script)
        self._ticked: dict[int, CallResult] = {}
        self._error: CallResult | None = None
        self.successes: list[CallResult] = []
        self.failures = 0
        """Rounds in a row in which every call failed."""
        for turn, outcomes in rounds(turns):
            self._take(turn, outcomes)

    @property
    def step(self) -> ScriptStep:
        """What is left of the script's current step. Empty once the script has run out."""
        if not self._ahead:
            return ScriptStep()
        return ScriptStep(self._ahead[0].text, tuple(self._pending().values()))

    def render(self, template: str) -> str:
        return spell(quoting(template, self._results()))

    def call(self, planned: PlannedCall, schema: Json, text: str) -> ToolCall:
        if planned.arguments is None:
            arguments = self.fill(schema, planned.tool, text or self.answer())
        else:
            arguments = quoting(planned.arguments, self._results())
        return ToolCall("", planned.tool, spell(arguments))

    def fill(self, schema: Json, tool: str, answer: str) -> Any:
        known = [loads(t) for o in self.successes[::-1] for t in (o.content, o.call.arguments)]
        prompt = "\n".join(turn.text for turn in self._turns if turn.role == "user")
        return Filler(schema, tool=tool, prompt=prompt, known=known, answer=answer).fill()

    def answer(self) -> str:
        if self._error and self.failures:
            name, content = self._error.call.name, _brief(self._error.content)
            return f"I could not finish the task, because {name} failed: {content}"
        # A call made twice is quoted once, so that the answer does not depend on retries.
        quotes = (f"{o.call.name} returned {_brief(o.content)}" for o in self.successes)
        done = "; ".join(dict.fromkeys(quotes))
        return f"The task is done: {done}." if done else _echo(self._turns)

    def _results(self) -> list[str]:
        return [outcome.content for outcome in self.successes]

    def _take(self, turn: Turn, outcomes: list[CallResult]) -> None:
        succeeded = [outcome for outcome in outcomes if not outcome.failed]
        if outcomes:
            self.failures = 0 if succeeded else self.failures + 1
            self._error = next((outcome for outcome in outcomes if outcome.failed), None)
        if not self._ahead:
            self.successes += succeeded
        elif self.step.calls:
            self._tick_off(succeeded)
        # Text that arrived damaged is said again, and so is the script's last word.
        elif len(self._ahead) > 1 and self.render(self.step.text).strip() in turn.text:
            del self._ahead[0]

    def _tick_off(self, succeeded: list[CallResult]) -> None:
        """A step's results count, in the script's order, once all its calls have succeeded."""
        for outcome in succeeded:
            tool, sent = outcome.call.name, loads(outcome.call.arguments)
            named = {n: call for n, call in self._pending().items() if call.tool == tool}
            exact = [n for n in named if quoting(named[n].arguments, self._results()) == sent]
            if named:
                self._ticked[min(exact or named)] = outcome
        if not self._pending():
            self.successes += [self._ticked.pop(n) for n in sorted(self._ticked)]
            del self._ahead[0]

    def _pending(self) -> dict[int, PlannedCall]:
        return {n: call for n, call in enumerate(self._ahead[0].calls) if n not in self._ticked}


def _echo(turns: Sequence[Turn]) -> str:
    """Quotes the question still open, so that "go on" after a damaged answer changes nothing."""
    answer, answered = "This is the offline model.", True
    for turn in turns:
        if turn.role == "user" and answered:
            answer, answered = f"This is the offline model. You said: {_brief(turn.text)}", False
        elif turn.role == "assistant":
            answered = answer.strip() in turn.text
    return answer


def _brief(text: str) -> str:
    return " ".join(text[:MAX_QUOTED_CHARACTERS].split())
