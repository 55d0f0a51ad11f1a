"""Makes the offline model as changeable as a real one."""

from collections.abc import Sequence
from random import Random

from agentic_chaos.mock.filling import PLACEHOLDER
from agentic_chaos.protocols.json_data import load_object, loads, spell
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall, Turn
from agentic_chaos.protocols.providers.request_format import Demands
from agentic_chaos.protocols.providers.rounds import rounds
from agentic_chaos.protocols.providers.wording import is_free_text, reworded, with_strings

_PREAMBLES = ("", "", "", "Sure, let me do that.", "One moment.", "Right, I will see to it.")
_OPENINGS = ("Done!", "All set.", "Here you go.", "Right.", "As you asked:", "Very well.")
_CLOSINGS = ("", "Anything else?", "Let me know if you need more.", "That is all.")
_APOLOGIES = (
    "I'm sorry, I wasn't able to complete that. Please try again later.",
    "Apologies, the system is not responding. Shall I try again?",
    "Unfortunately I could not do that, because of a service error.",
)
_NOTES = ("Made as the customer asked", "Done on request today", "For the task at hand")
_APOLOGY_CHANCE = 0.3


class Rewording:
    def __init__(self, seed: int | None = None) -> None:
        self.random = Random(seed)

    def vary(
        self, reply: ModelReply, turns: Sequence[Turn], demands: Demands, asked: str
    ) -> ModelReply:
        """Text that stands in `asked`, the request's prompts and schemas, stays as it is."""
        pick = self.random.choice
        failed = any(each.failed for _, last in list(rounds(turns))[-1:] for each in last)
        may_talk = demands.tool_choice != "required" and demands.schema is None
        if failed and may_talk and self.random.random() < _APOLOGY_CHANCE:
            return ModelReply(pick(_APOLOGIES))
        if not reply.tool_calls:
            is_prose = loads(reply.text) is None and len(reply.text.split()) > 1
            framed = f"{pick(_OPENINGS)} {reply.text} {pick(_CLOSINGS)}".rstrip()
            return ModelReply(framed) if is_prose else reply

        def reword(name: str, text: str) -> str:
            text = pick(_NOTES) if text == PLACEHOLDER and is_free_text(name, _NOTES[0]) else text
            free = is_free_text(name, text) and text not in asked
            return reworded(text, self.random.randrange(14)) if free else text

        # Calls that could go at once come in any order, and sometimes one by one.
        count = pick((1, len(reply.tool_calls), len(reply.tool_calls)))
        calls = tuple(map(self._shuffled, self.random.sample(reply.tool_calls, count)))
        return with_strings(ModelReply("", calls), reword)._replace(
            text=reply.text or pick(_PREAMBLES)
        )

    def _shuffled(self, call: ToolCall) -> ToolCall:
        fields = list((load_object(call.arguments) or {}).items())
        return call._replace(arguments=spell(dict(self.random.sample(fields, len(fields)))))
