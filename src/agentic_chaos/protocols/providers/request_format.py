"""Reading and editing a model request, whatever its dialect."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, ClassVar, Literal, NamedTuple

from agentic_chaos.protocols.json_data import Json, as_list, as_object, without
from agentic_chaos.protocols.providers.conversation import ToolSpec, Turn
from agentic_chaos.protocols.providers.history import (
    content_text,
    droppable_groups,
    extended,
    joined_replies,
)

SystemEdit = Literal["system_append", "system_insert", "user_insert"]


class Demands(NamedTuple):
    """What a request requires of its reply."""

    tool_choice: Literal["auto", "none", "required"] = "auto"
    tool_names: tuple[str, ...] = ()
    """If any, the only tools that may be called."""
    schema: Json | None = None
    """The JSON Schema that the text must follow; empty for any JSON object."""


class Violation(NamedTuple):
    rule: Literal["unanswered call", "unasked result", "empty message", "repeated id"]
    message: str


class RequestFormat(ABC):
    history_key: ClassVar[str] = "messages"
    system_keys: ClassVar[tuple[str, ...]] = ()
    text_part: ClassVar[str] = "text"
    opens_with_user: ClassVar[bool] = False
    keeps_turns: ClassVar[bool] = False
    """Whether a request may name earlier turns by id."""
    splits_replies: ClassVar[bool] = False
    """Whether one reply may come back as several entries of the history."""

    @abstractmethod
    def plausible(self, body: bytes) -> bool:
        """Tells this dialect from an unrelated API on the same path, without parsing."""

    def streamed(self, url: str, body: Json) -> bool:
        return body.get("stream") is True

    def history(self, body: Json) -> list[Any]:
        return as_list(body.get(self.history_key))

    def turns(self, body: Json) -> list[Turn]:
        """The conversation, system prompt first. Reasoning is left out."""
        system = "".join(self._system_text(body.get(key)) for key in self.system_keys)
        turns = self._entry_turns(body)
        turns = joined_replies(turns) if self.splits_replies else turns
        return [Turn("system", system), *turns] if system else turns

    def settings(self, body: Json) -> Json:
        """The body without its history and system prompt."""
        return without(body, self.history_key, *self.system_keys)

    @abstractmethod
    def tools(self, body: Json) -> list[ToolSpec]:
        """The function tools on offer."""

    @abstractmethod
    def demands(self, body: Json) -> Demands: ...

    def may_call_tools(self, body: Json) -> bool:
        return bool(self.tools(body)) and self.demands(body).tool_choice != "none"

    def hosted_writes(self, body: Json) -> bool:
        """Whether the provider itself may call tools that write. Such a body mentions `"mcp`."""
        return False

    def stores_turn(self, body: bytes) -> bool:
        """Whether the provider adds this turn to a conversation that it keeps."""
        return False

    def recall(self, body: Json, stored: Callable[[str], list[Any] | None]) -> Json | None:
        """The body with the turns that it names by id spelled out. None if an id is unknown."""
        return body

    def to_store(self, body: Json, recalled: Json, message: Json) -> dict[str, list[Any]]:
        """What the provider keeps of a request and its reply, by id."""
        return {}

    @abstractmethod
    def violations(self, body: Json) -> Iterator[Violation]:
        """The provider's rules that this history surely breaks."""

    def history_error(self, body: Json, waived: Container[str] = ()) -> str | None:
        """Why the provider would reject this history, in its words."""
        return next((v.message for v in self.violations(body) if v.rule not in waived), None)

    def droppable(self, body: Json) -> list[list[int]]:
        """Groups of positions in `history(body)`, oldest first, of which any may be dropped."""
        return droppable_groups(self._entry_turns(body), opens_with_user=self.opens_with_user)

    def drop(self, body: Json, groups: Iterable[Iterable[int]]) -> Json:
        gone = {position for group in groups for position in group}
        kept = [entry for position, entry in enumerate(self.history(body)) if position not in gone]
        return {**body, self.history_key: kept}

    def add_system_text(self, body: Json, text: str) -> tuple[Json, SystemEdit]:
        """The body with `text` after its system prompt, and how it got there."""
        for key in self.system_keys:
            if body.get(key):
                return {**body, key: self._extend_system(body[key], text)}, "system_append"
        for position, turn in enumerate(self._entry_turns(body)):
            if turn.role == "system" and "role" in self.history(body)[position]:
                return self._extend_at(body, position, text), "system_append"
        return self._insert_system(body, text)

    def add_user_text(self, body: Json, text: str) -> Json:
        """The body with `text` after its latest user turn, or in a new one."""
        history = self.history(body)
        for position, turn in reversed(list(enumerate(self._entry_turns(body)))):
            if turn.role == "user" and isinstance(history[position], dict):
                return self._extend_at(body, position, text)
        return {**body, self.history_key: [*history, self._extend({"role": "user"}, text)]}

    @abstractmethod
    def _turn(self, entry: Json) -> Turn:
        """One entry of the history. Its role is "tool" if it holds any result."""

    def _system_text(self, system: Any) -> str:
        return content_text(system)

    def _extend_system(self, system: Any, text: str) -> Any:
        return extended(system, text, self.text_part)

    def _insert_system(self, body: Json, text: str) -> tuple[Json, SystemEdit]:
        return {**body, self.system_keys[0]: text}, "system_insert"

    def _extend(self, entry: Json, text: str) -> Json:
        return {**entry, "content": extended(entry.get("content"), text, self.text_part)}

    def _entry_turns(self, body: Json) -> list[Turn]:
        return [self._turn(as_object(entry)) for entry in self.history(body)]

    def _extend_at(self, body: Json, position: int, text: str) -> Json:
        history = list(self.history(body))
        history[position] = self._extend(history[position], text)
        return {**body, self.history_key: history}
