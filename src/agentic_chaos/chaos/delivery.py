"""Turns an effect into steps. Every door's traffic goes through this one piece of logic."""

import math
import re
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any, Literal

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.edited_replies import EditedReplies
from agentic_chaos.chaos.effects import (
    Delay,
    EditReply,
    EditRequest,
    EditStream,
    Effect,
    End,
    Heartbeat,
    InCode,
    Interrupt,
    LoseReply,
    Piece,
    Refuse,
    StreamEditor,
)
from agentic_chaos.protocols.encoding import Decoder, decodable_only, encode
from agentic_chaos.protocols.framing import Parser
from agentic_chaos.protocols.http import Head, Request, Response, header, unframed
from agentic_chaos.protocols.sse import Event
from agentic_chaos.protocols.steps import (
    CANCEL_SECONDS,
    Begin,
    Drop,
    Emit,
    Hit,
    Interrupted,
    Perform,
    Read,
    Relay,
    Respond,
    Send,
    Stall,
    Step,
    Wait,
)

Steps = Generator[Step, Any, None]

Fire = Callable[[str, Mapping[str, object] | None], Hit]
"""Records a fault's event, given its symptom and detail, and returns the Hit step."""

Answer = Response | Stall | Drop | Request | None
"""A reply or failure in the service's place; a request to send instead; or None, to send it."""

# How clients word a failed look-up, on Linux and on macOS.
_UNRESOLVED = re.compile(
    "Name or service not known|name resolution|nodename nor servname|getaddrinfo"
)
# A reply larger than this is relayed, but neither edited nor kept.
MAX_REPLY_BYTES = 128 << 20
# Sooner than any client's timeout on silence.
_BEAT_SECONDS = 0.5


class Gate:
    """Stands between the faults and the real service. This one lets everything through."""

    reads_ahead = False
    """Real replies are read whole before the client sees any of them."""
    keeps_replies = False
    """Replies that no fault hits are kept too."""
    can_interrupt = False

    def local_tool(self, request: Request) -> Request | None:
        """The call that a run of one of the user's functions stands for, if any."""
        return None

    def began(self, attempt: Attempt) -> None:
        """Called for every request, in the order sent."""

    def answer(self, attempt: Attempt, request: Request) -> Answer | Wait:
        """After a wait, it is asked again."""
        return None

    def heard(self, attempt: Attempt) -> None:
        """With `reads_ahead`: the real reply is in. Setting `attempt.stand_in` overrules it."""

    def hit(self, attempt: Attempt) -> None:
        """Its fault has fired."""

    def stalling(self, attempt: Attempt) -> None:
        """A stall begins."""

    def outwaited(self, attempt: Attempt) -> None:
        """The client sat through a whole stall, and is about to be disconnected."""

    def interrupt(self, attempt: Attempt, how: Literal["cancel", "kill"]) -> None:
        """With `can_interrupt`: signal the agent's process."""

    def ended(self, attempt: Attempt) -> None:
        """Nothing more will happen to it."""


class _Over(Exception):
    """The client has had all that it will get."""


class Delivery:
    def __init__(
        self,
        attempt: Attempt,
        gate: Gate,
        fire: Fire,
        keep: int,
        stall_limit: float,
        heartbeat_limit: float,
        edited: EditedReplies | None = None,
    ) -> None:
        self._attempt = attempt
        self._gate = gate
        self._fire = fire
        self._keep = keep or (MAX_REPLY_BYTES if attempt.call.protocol.errors_in_body else 0)
        self._stall_limit = stall_limit
        self._edited = edited or EditedReplies()
        self._begun = False
        self._heartbeat_limit = heartbeat_limit

    def steps(self, effect: Effect | None) -> Steps:
        try:
            if self._attempt.call.protocol.in_code:
                yield from self._perform(effect)
            elif effect is None:
                yield from self._forward(None)
            elif isinstance(effect, Interrupt):
                yield from self._interrupt(effect)
            elif isinstance(effect, Delay):
                yield self._fire("wait", None)
                yield Wait(effect.seconds)
                yield from self._forward(None)
            elif isinstance(effect, EditRequest):
                yield self._fire("edit", effect.detail)
                yield from self._forward(effect.request)
            elif isinstance(effect, Refuse):
                yield from self._refuse(effect)
            elif isinstance(effect, LoseReply):
                yield from self._lose_reply()
            elif isinstance(effect, EditReply):
                yield from self._edit_reply(effect)
            elif isinstance(effect, EditStream):
                yield from self._edit_stream(effect.editor)
        except _Over:
            pass
        except Interrupted as interruption:
            self._attempt.broke = interruption.cause
            self._attempt.unresolved = bool(_UNRESOLVED.search(interruption.message))
            if interruption.received is not None:
                self._attempt.raw = interruption.received

    def _perform(self, effect: Effect | None) -> Steps:
        step = Perform(*effect) if isinstance(effect, InCode) else Perform()
        if isinstance(effect, Interrupt) and (effect.how == "cancel" or not effect.after_sending):
            # A running function cannot be held, so it waits for the signal before it starts.
            self._signal(effect)
            step, effect = Perform("cancel"), None
        outcome, raised = yield step
        self._attempt.stand_in = Response(500 if raised else 200, [], raised.encode())
        self._attempt.withheld = False
        if isinstance(effect, Interrupt):
            self._signal(effect)
        elif outcome:
            self._fire({"delayed": "wait", "errored": "error"}.get(outcome, "edit"), None)

    def _interrupt(self, effect: Interrupt) -> Steps:
        if effect.after_sending:
            yield from self._ask(None)
            yield from self._read_whole()
        yield self._signal(effect)
        if effect.how == "kill":
            yield from self._break_off(Drop())
        yield Wait(CANCEL_SECONDS)  # A call that the signal has not ended goes on.
        self._attempt.withheld = False
        yield from self._pass_on()

    def _signal(self, effect: Interrupt) -> Hit:
        self._attempt.withheld = True
        hit = self._fire("wait" if effect.how == "cancel" else "error", None)
        self._gate.interrupt(self._attempt, effect.how)
        return hit

    def _forward(self, request: Request | None) -> Steps:
        yield from self._ask(request)
        yield from self._pass_on()

    def _refuse(self, effect: Refuse) -> Steps:
        answer = effect.answer
        plausible = isinstance(answer, Response) and answer.status < 400
        yield self._fire("edit" if plausible else "error", effect.detail)
        if effect.timeout_message:
            yield Stall(effect.after, effect.timeout_message)
        elif effect.after:
            yield Wait(effect.after)
        if isinstance(answer, Response):
            self._attempt.replacement = answer
            yield Respond(answer)
        else:
            yield from self._break_off(answer)

    def _lose_reply(self) -> Steps:
        yield from self._ask(None)
        self._attempt.withheld = True
        yield self._fire("error", None)
        yield from self._read_whole()
        yield from self._break_off(Stall())

    def _edit_reply(self, effect: EditReply) -> Steps:
        attempt = self._attempt
        head = yield from self._ask(self._decodable())
        call = attempt.call
        sure_to_end = call.dialect or call.protocol.streams_end
        endless = call.framing.recognises(head.headers) and not sure_to_end
        if 200 <= head.status < 300 and not endless:
            yield from self._read_whole()
            served = attempt.served
            assert served is not None
            edited = None if header(served.headers, "content-encoding") else effect.edit(served)
            if edited is not None and edited != served:
                attempt.replacement = edited
                yield self._fire("edit", None)
                yield from self._respond(edited)
                return
        yield from self._pass_on()

    def _respond(self, response: Response) -> Steps:
        if self._attempt.call.protocol.client_skips(response):
            yield from self._begin(Head(response.status, response.headers))
            yield Emit(response.body)
            yield from self._break_off(Stall())
        yield self._whole(response)

    def _begin(self, head: Head) -> Steps:
        if not self._begun:
            self._begun = True
            yield Begin(head)

    def _whole(self, reply: Response) -> Step:
        return Emit(reply.body) if self._begun else Respond(encode(reply, self._attempt.coding))

    def _edit_stream(self, editor: StreamEditor) -> Steps:
        attempt = self._attempt
        head = yield from self._ask(self._decodable())
        if head.status != 200 or not attempt.call.framing.recognises(head.headers):
            yield from self._pass_on()
            return
        headers = unframed(head.headers)
        yield from self._begin(Head(head.status, headers))
        whole = attempt.served if attempt.head is None or attempt.raw is not None else None
        parser, decoder = attempt.call.framing.parser(), Decoder(head.headers)
        raw, shown = bytearray(), bytearray()
        try:
            if whole is not None:
                yield from self._show(editor, parser.feed(whole.body), shown)
            while whole is None and (chunk := (yield Read())):
                if len(raw) < self._keep:
                    raw += chunk
                yield from self._show(editor, parser.feed(decoder.feed(chunk)), shown)
            yield from self._show(editor, parser.end(), shown)
            yield from self._emit(editor, editor.end(), shown)
        finally:
            if whole is None:
                attempt.raw = bytes(raw)
            if attempt.fault:
                attempt.replacement = Response(head.status, headers, bytes(shown))

    def _show(self, editor: StreamEditor, events: list[Event], shown: bytearray) -> Steps:
        pieces = [piece for event in events for piece in editor.feed(event)]
        yield from self._emit(editor, pieces, shown)

    def _emit(self, editor: StreamEditor, given: Iterable[Piece], shown: bytearray) -> Steps:
        pieces = list(given)
        if editor.fired and self._attempt.fault is None:
            waits = any(isinstance(piece, Wait) for piece in pieces)
            yield self._fire("wait" if waits else "edit", None)
        batch = bytearray()
        for piece in (*pieces, None):
            if isinstance(piece, bytes):
                batch += piece
                continue
            if batch:
                if len(shown) < self._keep:
                    shown += batch
                yield Emit(bytes(batch))
                batch.clear()
            if isinstance(piece, End):
                raise _Over
            if isinstance(piece, Wait):
                yield piece
            elif isinstance(piece, Heartbeat):
                yield from self._keep_alive(piece.beat)
            elif piece is not None:
                yield from self._break_off(piece)

    def _ask(self, request: Request | None) -> Generator[Step, Any, Head]:
        """Put the call to the service, or to the gate that stands in for it."""
        attempt, gate = self._attempt, self._gate
        while isinstance(answer := gate.answer(attempt, request or attempt.call.request), Wait):
            yield answer
        if isinstance(answer, Stall | Drop):
            yield from self._break_off(answer)
        elif isinstance(answer, Response):
            attempt.stand_in = answer
        else:
            attempt.sent = True
            attempt.head = yield Send(self._edited.amend(attempt.call, answer or request))
            if gate.reads_ahead and attempt.call.kind != "other":
                yield from self._read_whole()
                gate.heard(attempt)
                if attempt.stand_in:
                    attempt.head = None
        reply = attempt.head or attempt.stand_in
        assert reply is not None
        return Head(reply.status, reply.headers)

    def _read_whole(self) -> Steps:
        attempt = self._attempt
        if attempt.head is None or attempt.raw is not None:
            return
        head, framing, reader = attempt.head, attempt.call.framing, None
        if attempt.call.protocol.streams_end and framing.recognises(head.headers):
            reader = framing.parser(), Decoder(head.headers)
            attempt.head = head = Head(head.status, unframed(head.headers))
        body, ended = bytearray(), False
        while not ended:
            ended = not (chunk := (yield Read()))
            body += (yield from self._pass_questions(head, chunk, *reader)) if reader else chunk
            attempt.oversized |= len(body) > MAX_REPLY_BYTES
            if attempt.oversized:
                yield from self._begin(head)
                yield Emit(bytes(body))
                body.clear()
        if attempt.oversized:
            raise _Over
        attempt.raw = bytes(body)

    def _pass_questions(
        self, head: Head, chunk: bytes, parser: Parser, decoder: Decoder
    ) -> Generator[Step, Any, bytes]:
        """Returns the other events. A server that asks says no more until it has the answer."""
        others = bytearray()
        for event in parser.feed(decoder.feed(chunk)) if chunk else parser.end():
            if self._attempt.call.protocol.is_question(event):
                yield from self._begin(head)
                yield Emit(event.raw)
            else:
                others += event.raw
        return bytes(others)

    def _pass_on(self) -> Steps:
        attempt = self._attempt
        if attempt.head is None:
            assert attempt.stand_in is not None
            if attempt.stand_in_ending is None:
                yield self._whole(attempt.stand_in)
            else:
                reply = encode(attempt.stand_in, attempt.coding)
                yield Begin(Head(reply.status, reply.headers))
                yield Emit(reply.body)
                yield from self._break_off(attempt.stand_in_ending)
        elif attempt.raw is None:
            attempt.raw = yield Relay(self._keep)
            attempt.oversized = attempt.raw is None and self._keep > 0
        else:
            yield from self._begin(attempt.head)
            yield Emit(attempt.raw)

    def _break_off(self, how: Stall | Drop) -> Steps:
        if isinstance(how, Stall):
            self._gate.stalling(self._attempt)
            yield how._replace(limit=min(how.limit, self._stall_limit))
            if how.limit >= self._stall_limit:
                self._note_outwaited()
        self._attempt.broke = "dropped"
        yield how if isinstance(how, Drop) else Drop()
        raise _Over

    def _keep_alive(self, beat: bytes) -> Steps:
        self._attempt.kept_alive = True
        self._gate.stalling(self._attempt)
        for _ in range(math.ceil(self._heartbeat_limit / _BEAT_SECONDS)):
            yield Wait(_BEAT_SECONDS)
            yield Emit(beat)
        self._note_outwaited()
        yield from self._break_off(Drop())

    def _note_outwaited(self) -> None:
        self._attempt.outwaited = True
        self._gate.outwaited(self._attempt)

    def _decodable(self) -> Request | None:
        request = self._attempt.call.request
        narrowed = decodable_only(request)
        return None if narrowed is request else narrowed
