"""Reading and editing a model request, whatever its dialect."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import compress, count
from operator import ne
from typing import Any, ClassVar, Literal, NamedTuple

from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.json_data import Json, as_list, as_object, as_text, without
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
    rule: str
    """Its name, under which a host that is seen not to enforce it has it waived."""
    message: str


class _Latest(threading.local):
    """The request that this thread has followed last."""

    dialect: object = None
    body: Json | None = None
    entries: list[Any]
    turns: list[Turn]


_latest = _Latest()


class RequestFormat(ABC):
    history_key: ClassVar[str] = "messages"
    system_keys: ClassVar[tuple[str, ...]] = ()
    text_part: ClassVar[str] = "text"
    opens_with_user: ClassVar[bool] = False
    link_keys: ClassVar[tuple[str, ...]] = ()
    """The fields in which a request may name earlier turns, which the provider has stored."""
    tuning_fields: ClassVar[tuple[str, ...]] = ()
    """Its own settings, as dotted paths, that a retry may change and still ask the same."""
    splits_replies: ClassVar[bool] = False
    """Whether one reply may come back as several entries of the history."""

    @property
    def keeps_turns(self) -> bool:
        return bool(self.link_keys)

    @abstractmethod
    def plausible(self, body: bytes) -> bool:
        """Tells this dialect from an unrelated API on the same path, without parsing."""

    def streamed(self, request: Request, body: Json) -> bool:
        return body.get("stream") is True

    def history(self, body: Json) -> list[Any]:
        return as_list(body.get(self.history_key))

    def turns(self, body: Json) -> list[Turn]:
        """The conversation, system prompt first. Reasoning is left out."""
        system = "".join(self._system_text(body.get(key)) for key in self.system_keys)
        turns = self._entry_turns(body)
        turns = joined_replies(turns) if self.splits_replies else turns
        return [Turn("system", system), *turns] if system else turns

    def follow(self, body: Json) -> None:
        """Read only what `body` adds to the last request, and share the rest of its history.

        Nothing in it may be changed from then on.
        """
        if body is _latest.body:
            return
        history = self.history(body)
        entries, turns = (_latest.entries, _latest.turns) if _latest.dialect is self else ([], [])
        same = next(compress(count(), map(ne, history, entries)), min(len(history), len(entries)))
        history[:same] = entries[:same]
        _latest.turns = turns[:same] + [self._turn(as_object(entry)) for entry in history[same:]]
        _latest.dialect, _latest.body, _latest.entries = self, body, history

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

    def keeps_tools(self, body: bytes) -> bool:
        """Whether the model may call the tools of a stored turn, which the request leaves out."""
        return False

    def hosted_writes(self, body: Json) -> bool:
        """Whether the provider itself may call tools that write. Such a body mentions "mcp"."""
        return False

    def stores_turn(self, body: bytes) -> bool:
        """Whether the provider adds this turn to a conversation that it keeps."""
        return False

    def previous_id(self, body: Json) -> str:
        """The id of the stored reply that the request follows, if any."""
        return as_text(body.get(self.link_keys[0])) if self.link_keys else ""

    def recall(self, body: Json, stored: Callable[[str], list[Any] | None]) -> Json | None:
        """The body with the turns that it names by id spelled out. None if an id is unknown."""
        if not (previous := self.previous_id(body)):
            return body
        if (earlier := stored(previous)) is None:
            return None
        return without(body, *self.link_keys) | {self.history_key: earlier + self.history(body)}

    def to_store(self, body: Json, recalled: Json, message: Json) -> dict[str, list[Any]]:
        """What the provider keeps of a request and its reply, by id."""
        if not self.keeps_turns or body.get("store") is False:
            return {}
        return {as_text(message.get("id")): self.history(recalled) + self._as_history(message)}

    def spell_out(self, body: Json, earlier: Json, message: Json) -> Json:
        """If `body` follows `message`, the reply to `earlier`: with those two in its history."""
        if not message.get("id") or self.previous_id(body) != message["id"]:
            return body
        history = self.history(earlier) + self._as_history(message) + self.history(body)
        links = {key: earlier[key] for key in self.link_keys if key in earlier}
        return without(body, *self.link_keys) | links | {self.history_key: history}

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

    def _as_history(self, message: Json) -> list[Any]:
        """A reply as entries of a later request's history, where the provider keeps turns."""
        return []

    def _system_text(self, system: Any) -> str:
        return content_text(system)

    def _extend_system(self, system: Any, text: str) -> Any:
        return extended(system, text, self.text_part)

    def _insert_system(self, body: Json, text: str) -> tuple[Json, SystemEdit]:
        if self.system_keys:
            return {**body, self.system_keys[0]: text}, "system_insert"
        history = [{"role": "system", "content": text}, *self.history(body)]
        return {**body, self.history_key: history}, "system_insert"

    def _extend(self, entry: Json, text: str) -> Json:
        return {**entry, "content": extended(entry.get("content"), text, self.text_part)}

    def _entry_turns(self, body: Json) -> list[Turn]:
        if body is _latest.body:
            return _latest.turns[:]
        return [self._turn(as_object(entry)) for entry in self.history(body)]

    def _extend_at(self, body: Json, position: int, text: str) -> Json:
        history = list(self.history(body))
        history[position] = self._extend(history[position], text)
        return {**body, self.history_key: history}
