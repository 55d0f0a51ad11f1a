"""The gate of a trial. It answers from the recording, and never lets an unrecorded write out."""

from collections.abc import Callable
from typing import NamedTuple

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.classify import Classifier, url_matches
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.json_data import json_response
from agentic_chaos.protocols.steps import Drop
from agentic_chaos.recording.file import Entry
from agentic_chaos.recording.index import Index, Recorded
from agentic_chaos.recording.live import Live, live_key
from agentic_chaos.recording.shapes import Shape, host_of
from agentic_chaos.search.settings import Settings
from agentic_chaos.trials.watch import Watch

MAX_LIVE_CALLS_A_TRIAL = 5
MAX_EXTRA_MODEL_CALLS = 100
MAX_EXTRA_TOOL_CALLS = 300

LIVE = "live"
DENIED = "not sent"

# Why a trial was cut off.
LOOPING = "looping"
ENDLESS = "endless"
OUTWAITED = "outwaited"
HALTED = "halted"

_OUR_PROBLEM_STATUSES = (401, 403, 408, 429)

Answer = Response | Drop | None


class Halt(NamedTuple):
    """What a trial needed and could not have."""

    attempt: Attempt
    reason: str


class Replayer(Watch):
    reads_ahead = True

    def __init__(
        self, index: Index, live: Live, settings: Settings, stop: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.index = index
        self.shapes: dict[int, Shape] = {}
        self.halt: Halt | None = None
        self.activity = 0
        """Grows whenever the agent is heard from."""
        self.heard_live_model = False
        self.read_live_hosts: set[str] = set()
        self.read_ahead_hosts: set[str] = set()
        """Those whose recorded reply to a read came after a write that the trial has not made."""
        self.live = live
        self._settings = settings
        self._stop = stop
        self._unscoped = Classifier(read_only=settings.read_only)
        self._taken: dict[Attempt, int] = {}
        self.spoken_for: set[int] = set()
        self._landed: dict[str, set[int]] = {}
        self._in_doubt: set[str] = set()
        self._checked_live: dict[str, int] = {}
        self._stalled: set[Attempt] = set()
        self._asked_live: set[str] = set()
        self._going_out: dict[Attempt, tuple[str, Entry]] = {}
        models = sum(each.call.kind == "model" for each in index.counted)
        self._allowance = {
            "model": models + MAX_EXTRA_MODEL_CALLS,
            "tool": len(index.counted) - models + MAX_EXTRA_TOOL_CALLS,
        }

    def began(self, attempt: Attempt) -> None:
        super().began(attempt)
        self.activity += 1
        kind = attempt.call.kind
        if kind != "other":
            self.shapes[attempt.index] = self.index.shaper.shape(attempt.call)
            self._allowance[kind] -= 1
            if self._allowance[kind] < 0:
                self._stop(LOOPING if kind == "model" else ENDLESS)

    def stalling(self, attempt: Attempt) -> None:
        self.activity += 1
        # A client may walk away from a stalled call, which then never ends.
        self._take_stock(attempt, spoilt=True)
        self._stalled.add(attempt)

    def outwaited(self, attempt: Attempt) -> None:
        self._stop(OUTWAITED)

    def answer(self, attempt: Attempt, request: Request) -> Answer:
        call = attempt.call
        if call.kind == "other" or request is not call.request:
            call = self._unscoped.classify(request)
        own = self.shapes.get(attempt.index) if call is attempt.call else None
        shape = own or self.index.shaper.shape(call)
        with self.lock:
            if self.halt:
                return Drop()
            if acknowledgement := call.protocol.acknowledgement():
                return acknowledgement
            if recorded := self.pick(attempt, call, shape):
                return self._serve(attempt, call, shape, recorded)
            return self._unrecorded(attempt, call, shape)

    def heard(self, attempt: Attempt) -> None:
        served = attempt.served
        assert served is not None
        status = served.status
        is_model = attempt.call.kind == "model"
        if status >= (400 if is_model else 500) or status in _OUR_PROBLEM_STATUSES:
            self._halt(attempt, f"The real {attempt.call.label} answered {status}.")
        elif going := self._going_out.get(attempt):
            key, entry = going
            attempt.stand_in = self.live.keep(key, entry._replace(response=served)).response

    def ended(self, attempt: Attempt) -> None:
        self.activity += 1
        call = attempt.call
        if call.kind == "other":
            return
        if (
            attempt.sent
            and attempt.broke in ("unreachable", "error", "timeout")
            and not attempt.raw
        ):
            self._halt(attempt, f"The real {call.label} failed ({attempt.broke}).")
        if attempt not in self._stalled:
            spoilt = attempt.fault is not None and (attempt.errored or attempt.damaged)
            self._take_stock(attempt, spoilt=spoilt)

    def looked_in_vain_for(self, write: Attempt) -> bool:
        """Whether it first asked the real service, which knows the write by other ids."""
        shape = self.shapes[write.index]
        fresh = all(each.shape.exact != shape.exact for each in self.index.same_as(shape))
        return fresh and self._checked_live.get(host_of(write.call), write.index) < write.index

    def _take_stock(self, attempt: Attempt, *, spoilt: bool) -> None:
        call = attempt.call
        with self.lock:
            if spoilt and attempt in self._taken:  # A retry gets the same reply.
                self.spoken_for.discard(self._taken[attempt])
            if call.write and attempt.landed:
                (self._in_doubt.add if spoilt else self._in_doubt.discard)(host_of(call))

    def pick(self, attempt: Attempt, call: Call, shape: Shape) -> Recorded | None:
        """Of the recorded replies to this request, the next that fits what has been written."""
        options = self.index.same_as(shape)
        if not options and call.dialect and not call.write and not shape.history_error:
            options = self.index.rejoined_by(shape)
        if options and call.kind == "tool" and not call.write:
            written = len(self._landed.get(host_of(call), ()))
            current = [each for each in options if each.writes_before == written]
            earlier = [each for each in options if each.writes_before < written]
            if not current and earlier and host_of(call) in self._in_doubt:
                return None  # It is checking on a write, which a reply from before would hide.
            if not (current or earlier):
                self.read_ahead_hosts.add(host_of(call))
            options = current or earlier[-1:] or options
        unused = (each for each in options if each.position not in self.spoken_for)
        return next(unused, options[-1] if options else None)

    def _serve(self, attempt: Attempt, call: Call, shape: Shape, recorded: Recorded) -> Answer:
        self._taken[attempt] = recorded.position
        self.spoken_for.add(recorded.position)
        if call.write and recorded.entry.succeeded:
            self._landed.setdefault(host_of(call), set()).add(recorded.position)
        response = recorded.entry.response
        if response is None:
            return Drop()
        if shape.exact != recorded.shape.exact:
            response = _with_unused_ids(call, response)
        return call.protocol.readdress(response)

    def _unrecorded(self, attempt: Attempt, call: Call, shape: Shape) -> Answer:
        if call.kind == "other" or (call.write and attempt.call.kind == "other"):
            return self._background(call, shape)
        if shape.history_error:
            return call.error("bad_request", message=shape.history_error)
        if refusal := self.index.refusal_of(call):
            return refusal
        if call.write:
            if not url_matches(call.request.url, self._settings.allow_writes):
                return self._deny(attempt, f"{call.label} is a write that the recording lacks.")
            self.notes[attempt.index] = LIVE
            return None
        after_doubt = call.kind == "tool" and host_of(call) in self._in_doubt
        key = live_key(shape.key, after_doubt)
        kept = self.live.find(key)
        if call.kind == "model" or call.route.inference:
            # Kept replies count too, so that a trial ends alike whichever trials came before it.
            self._asked_live.add(key)
            if len(self._asked_live) > MAX_LIVE_CALLS_A_TRIAL:
                reason = (
                    f"It needed more than {MAX_LIVE_CALLS_A_TRIAL} replies from the real model."
                )
                return self._deny(attempt, reason)
            if kept is None and not self.live.spend():
                reason = (
                    "It needed a reply from the real model, past --max-live-calls or --offline."
                )
                return self._deny(attempt, reason)
            self.heard_live_model = True
        else:
            self.read_live_hosts.add(host_of(call))
            if after_doubt:
                self._checked_live.setdefault(host_of(call), attempt.index)
        self.notes[attempt.index] = LIVE
        if kept and kept.response:
            return call.protocol.readdress(_with_unused_ids(call, kept.response))
        self._going_out[attempt] = key, Entry.of(call, None, after_doubt=after_doubt)
        return None

    def _background(self, call: Call, shape: Shape) -> Answer:
        """Telemetry, housekeeping and ignored URLs: reads go out, and the rest is swallowed."""
        if call.protocol.safe and not call.write:
            return None
        alike = self.index.at_endpoint(shape)
        if alike and alike.entry.response:
            return call.protocol.readdress(alike.entry.response)
        return json_response(200, {})

    def _deny(self, attempt: Attempt, reason: str) -> Drop:
        self.notes[attempt.index] = DENIED
        self._halt(attempt, reason)
        return Drop()

    def _halt(self, attempt: Attempt, reason: str) -> None:
        self.halt = self.halt or Halt(attempt, reason)
        self._stop(HALTED)


def _with_unused_ids(call: Call, response: Response) -> Response:
    """A reply given out of its place must not repeat an id that the history already has."""
    reply = read_reply(call, response)
    if reply is None or call.dialect is None or not reply.tool_calls:
        return response
    used = {each.id for turn in call.dialect.turns(call.json or {}) for each in turn.tool_calls}
    calls = tuple(
        each._replace(id=f"{each.id[:32]}r{len(used)}") if each.id and each.id in used else each
        for each in reply.tool_calls
    )
    if calls == reply.tool_calls:
        return response
    return call.dialect.rewrite(response, reply._replace(tool_calls=calls))
