"""The ways to edit an event stream as it arrives. Each editor serves one stream."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from agentic_chaos.chaos.effects import Piece, StreamEditor
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.sse import Event
from agentic_chaos.protocols.steps import Wait

if TYPE_CHECKING:
    from agentic_chaos.protocols.providers.conversation import ModelReply
    from agentic_chaos.protocols.providers.dialect import Dialect

# How many events a cut may hold back while it looks for its place: a second or two of text, and
# room for the arguments of a tool call, where a cut does the most harm.
TEXT_LOOKAHEAD = 64
TOOL_LOOKAHEAD = 256


class Cutter(StreamEditor):
    """Breaks a stream off. `ending` gets the last events delivered, and says what follows them."""

    def __init__(
        self,
        dialect: Dialect | None,
        ending: Callable[[Sequence[Event]], Iterable[Piece]],
        after_events: int | None = None,
    ) -> None:
        self._dialect = dialect if after_events is None else None
        self._ending = ending
        self._events_left = 1 if after_events is None else after_events
        self._held: list[Event] = []
        self._lookahead = TEXT_LOOKAHEAD

    def feed(self, event: Event) -> list[Piece]:
        if self.fired:
            return []
        if self._dialect is None:
            return self._count(event)
        content = self._dialect.content_of(event)
        if content is None and not self._held:
            return [event.raw]
        if content == "tool":
            self._lookahead = TOOL_LOOKAHEAD
        self._held.append(event)
        return self.end() if len(self._held) >= self._lookahead else []

    def end(self) -> list[Piece]:
        held, self._held = self._held, []
        kept = self._dialect and self._dialect.cut(held)
        return self._break_off(kept) if kept else [event.raw for event in held]

    def _count(self, event: Event) -> list[Piece]:
        if event.data is not None:
            if self._events_left == 0:
                return self._break_off([])
            self._events_left -= 1
        return [event.raw]

    def _break_off(self, kept: list[Event]) -> list[Piece]:
        self.fired = True
        return [*(event.raw for event in kept), *self._ending(kept)]


class Slower(StreamEditor):
    """Waits before each event but the first `skip`, until `budget` seconds are spent."""

    def __init__(self, seconds_each: float, *, skip: int, budget: float) -> None:
        self._seconds_each = seconds_each
        self._skip = skip
        self._budget = budget

    def feed(self, event: Event) -> list[Piece]:
        seconds = min(self._seconds_each, self._budget)
        if event.data is None or seconds <= 0:
            return [event.raw]
        if self._skip:
            self._skip -= 1
            return [event.raw]
        self.fired = True
        self._budget -= seconds
        return [Wait(seconds), event.raw]


class EventEditor(StreamEditor):
    """Replaces each event with what `edit` makes of it, or with nothing."""

    def __init__(self, edit: Callable[[Event], Event | None]) -> None:
        self._edit = edit

    def feed(self, event: Event) -> list[Piece]:
        edited = self._edit(event)
        self.fired = self.fired or edited != event
        return [edited.raw] if edited else []


class Opener(StreamEditor):
    """Sends an extra event ahead of the first one that `make` can derive it from."""

    def __init__(self, make: Callable[[Event], Event | None]) -> None:
        self._make = make

    def feed(self, event: Event) -> list[Piece]:
        extra = None if self.fired or event.data is None else self._make(event)
        if extra is None:
            return [event.raw]
        self.fired = True
        return [extra.raw, event.raw]


class ToolCallEditor(StreamEditor):
    """Lets a stream flow until it calls a tool, then holds the rest and rewrites its calls."""

    def __init__(self, dialect: Dialect, edit: Callable[[ModelReply], ModelReply | None]) -> None:
        self._dialect = dialect
        self._edit = edit
        self._passed: list[Event] = []
        self._held: list[Event] = []

    def feed(self, event: Event) -> list[Piece]:
        if self._held or self._dialect.opens_tool_call(event):
            self._held.append(event)
            return []
        self._passed.append(event)
        return [event.raw]

    def end(self) -> list[Piece]:
        if not self._held:
            return []
        framing = self._dialect.framing
        whole = framing.join([*self._passed, *self._held])
        said = self._dialect.read(Response(200, [("content-type", framing.content_type)], whole))
        # A stream that broke by itself must not be mended by the rewrite.
        edited = self._edit(said) if said and said.stop and said.tool_calls else None
        if edited is None or edited == said:
            return [event.raw for event in self._held]
        self.fired = True
        return [event.raw for event in self._dialect.rewrite_rest(self._passed, self._held, edited)]
