"""The recorded model's replies, each linked to the one before it in its conversation."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from agentic_chaos.protocols.fields import leaves, opened, reply_fields, request_fields
from agentic_chaos.protocols.identity import MODEL, result_item
from agentic_chaos.protocols.json_data import Json
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall, ToolResult, Turn
from agentic_chaos.protocols.providers.rounds import CallResult, rounds
from agentic_chaos.protocols.providers.wording import is_free_text, with_strings
from agentic_chaos.recording.index import Index, Recorded
from agentic_chaos.verdict.words import phrase_of, words_of

Words = Counter[str]


class Step:
    def __init__(self, recorded: Recorded, reply: ModelReply, turns: Sequence[Turn]) -> None:
        self.recorded = recorded
        self.key = recorded.identity.key
        self.reply = reply
        self.parent: Step | None = None
        self.parent_text = ""
        """The parent's text, as this step's request has it."""
        self.followers: list[Step] = []
        self.results: list[CallResult] = []
        """What its calls came to, as the next request told the model."""
        self.system = "\n".join(turn.text for turn in turns if turn.role == "system")
        self.opening = next((turn.text for turn in turns if turn.role == "user"), "")
        self.newest = newest_of(turns)

    @cached_property
    def said(self) -> Words:
        return words_in([self.reply.text, *(call.arguments for call in self.reply.tool_calls)])

    @cached_property
    def prompt(self) -> Words:
        """What it was told that its parent had not been, without noise."""
        identity = self.recorded.identity
        fields = identity.fields[-identity.newest :] if self.parent else identity.fields[2:]
        return words_in(text for role, text in fields if role != "system")


class Script:
    """All trials share it. Nothing is worked out until one of them needs the stand-in."""

    def __init__(self, index: Index) -> None:
        self.index = index

    @cached_property
    def steps(self) -> dict[int, Step]:
        """By position in the recording."""
        steps: dict[int, Step] = {}
        stored: Json = {}
        by_content: dict[object, list[Step]] = defaultdict(list)
        for recorded in self.index.counted:
            dialect, body = recorded.call.dialect, recorded.call.json or {}
            response = None if recorded.entry.failure else recorded.entry.response
            if not (dialect and response and (reply := dialect.read(response))):
                continue
            whole = dialect.recall(body, stored.get) or body
            if dialect.keeps_turns:
                stored |= dialect.to_store(body, whole, dialect.message(response) or {})
            dialect.follow(whole)
            turns = dialect.turns(whole)
            step = steps[recorded.position] = Step(recorded, reply, turns)
            _link(step, turns, by_content)
            for content in contents_of(reply):
                by_content[content].append(step)
        return steps

    @cached_property
    def by_content(self) -> dict[object, list[Step]]:
        found: dict[object, list[Step]] = defaultdict(list)
        for step in self.steps.values():
            for content in contents_of(step.reply):
                found[content].append(step)
        return dict(found)

    @cached_property
    def by_call_id(self) -> dict[str, Step]:
        """Some servers give every call one id, or none. Those ids tell nothing."""
        calls = [(call, step) for step in self.steps.values() for call in step.reply.tool_calls]
        uses = Counter(call.id for call, _ in calls)
        return {call.id: step for call, step in calls if uses[call.id] == 1}

    @cached_property
    def supplied(self) -> set[str]:
        """The words of every recorded reply, the tools' too."""
        replies = (reply_fields(each.call, each.entry.response) for each in self.index.counted)
        return set(words_in(text for fields in replies for field in fields for text in field))

    def last_after(self, step: Step) -> Step:
        """The last step of its conversation, whether that grows by turns or in one prompt."""
        alike = (each for each in reversed(self.steps.values()) if each.system == step.system)
        return next(each for each in alike if each.opening.startswith(step.opening))

    def said_from(self, step: Step) -> set[str]:
        """The words of this reply and of all later ones."""
        later = (each for at, each in self.steps.items() if at >= step.recorded.position)
        return {word for each in later for word in each.said}

    def is_true_result(self, true: CallResult, got: CallResult) -> bool:
        """Whether they differ in noise at most."""
        items = (result_item(true.call, ToolResult("", e.content, e.flagged)) for e in (true, got))
        return len({self.index.matcher.normalise(MODEL, "tool", item) for item in items}) == 1

    def free_text_written(self, step: Step) -> list[str]:
        """The pieces of its reply that are the model's own words, and went on into a write."""
        later = (each.call for each in self.index.counted if each.position > step.recorded.position)
        fields = (field for call in later if call.acts for field in request_fields(call))
        written = [leaf.strip() for _, text in fields for _, leaf in leaves(opened(text))]
        given = phrase_of(words_of("\n".join(self._given_to(step))))
        pieces: list[str] = []

        def note(name: str, text: str) -> str:
            whole = any(text.strip() in each for each in written)
            for piece in [text.strip()] if whole else [each for each in written if each in text]:
                if is_free_text(name, piece) and phrase_of(words_of(piece)) not in given:
                    pieces.append(piece)
            return text

        with_strings(step.reply, note)
        return pieces

    def _given_to(self, step: Step | None) -> Iterator[str]:
        """All that the model had been told, though the provider may have stored the most of it."""
        while step:
            yield from (text for role, text in step.recorded.identity.fields if role != "assistant")
            dialect = step.recorded.call.dialect
            step = step.parent if dialect and dialect.keeps_turns else None


def contents_of(said: ModelReply | Turn) -> list[object]:
    """What a reply is known by when it comes back in a history."""
    return [content_of(call) for call in said.tool_calls] or [" ".join(said.text.split())]


def content_of(call: ToolCall) -> object:
    return call.name, tuple(leaves(opened(call.arguments)))


def newest_of(turns: Sequence[Turn]) -> list[Turn]:
    """The turns since the model last spoke."""
    return [turn for turn in turns[_last_spoken(turns) + 1 :] if turn.role != "system"]


def _last_spoken(turns: Sequence[Turn]) -> int:
    """The place of the model's last turn that has one after it, or -1."""
    return next((n for n in reversed(range(len(turns) - 1)) if turns[n].role == "assistant"), -1)


def text_of(turns: Iterable[Turn]) -> str:
    return "\n".join(filter(None, (t for turn in turns for t in _texts(turn))))


def words_in(texts: Iterable[str]) -> Words:
    return Counter(words_of("\n".join(texts)))


def _texts(turn: Turn) -> list[str]:
    return [turn.text, *(c.arguments for c in turn.tool_calls), *(r.content for r in turn.results)]


def _link(step: Step, turns: Sequence[Turn], earlier: dict[object, list[Step]]) -> None:
    """Its parent is the step whose reply is the last in its history."""
    spoken = _last_spoken(turns)
    for turn, results in list(rounds(turns[spoken:]))[:1] if spoken >= 0 else ():
        ids = {call.id for call in turn.tool_calls}
        alike = [each for content in contents_of(turn) for each in earlier.get(content, ())]
        # An agent may trim a text, or fill in arguments, before it sends them back.
        alike = alike or [
            each
            for steps in earlier.values()
            for each in steps
            if resembles(turn, each) and each.opening == step.opening
        ]

        def fit(each: Step, ids: set[str] = ids) -> tuple[bool, bool, int]:
            same_id = any(call.id in ids for call in each.reply.tool_calls)
            return same_id, each.opening == step.opening, each.recorded.position

        if parent := max(alike, key=fit, default=None):
            step.parent, step.parent_text = parent, turn.text
            parent.followers.append(step)
            parent.results = parent.results or results


def resembles(turn: Turn, step: Step) -> bool:
    """Whether `turn` may be the step's reply, edited or in other words."""
    if turn.tool_calls or step.reply.tool_calls:
        return not {c.name for c in turn.tool_calls}.isdisjoint(
            c.name for c in step.reply.tool_calls
        )
    words = words_in([turn.text])
    shared = (words & step.said).total()
    return shared > 0 and shared >= 0.8 * min(words.total(), step.said.total())
