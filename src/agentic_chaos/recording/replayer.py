"""The gate of a trial. It answers from the recording, and never lets an unrecorded write out."""

from agentic_chaos.chaos.attempt import Attempt, read_reply
from agentic_chaos.chaos.delivery import Answer
from agentic_chaos.chaos.faults.huge_result import HugeToolResultFault, padding_in
from agentic_chaos.chaos.taint import misreading_in, taint_of
from agentic_chaos.chaos.watch import Watch, context_of
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Request, Response, header
from agentic_chaos.protocols.identity import Identity
from agentic_chaos.protocols.json_data import json_response
from agentic_chaos.protocols.scope import Scope
from agentic_chaos.protocols.steps import Drop, Stall
from agentic_chaos.recording.difference import how_it_differs
from agentic_chaos.recording.file import Entry
from agentic_chaos.recording.index import Index, Recorded
from agentic_chaos.recording.live import Live, live_key
from agentic_chaos.recording.matching import spelling
from agentic_chaos.recording.renewals import Renewals
from agentic_chaos.recording.stand_in.model import StandIn
from agentic_chaos.recording.stand_in.script import Script

MAX_LIVE_CALLS_A_TRIAL = 5

_OUR_PROBLEM_STATUSES = (401, 403, 408, 429)
_AGAIN = "The recording lacks that call, so search again when the service can answer it."
# A real refresh could spend the user's token.
_TOKEN = {"access_token": "stand-in-token", "token_type": "Bearer", "expires_in": 3600}
# An agent may have the real model sum up a huge result, part by part, at the user's expense.
_MAX_LIVE_PADDING = 64 << 10


class Replayer(Watch):
    reads_ahead = True

    def __init__(
        self,
        index: Index,
        live: Live,
        scope: Scope,
        script: Script | None = None,
        *,
        resumes: bool = False,
    ) -> None:
        """With no `script`, there is no stand-in. `resumes` is as for `StandIn`."""
        super().__init__()
        self.stand_in = StandIn(script, self.attempts, resumes=resumes) if script else None
        self.index = index
        self.live = live
        self.halted_at: Attempt | None = None
        self.consumed: set[int] = set()
        """The positions of the recorded replies that the agent has had."""
        self._scope = scope
        self._unscoped = scope._replace(target=(), ignore=()).classifier()
        self._secrets = index.matcher.secrets
        self._host_of = index.matcher.host
        self.taken: dict[Attempt, Recorded] = {}
        """The recorded call that answered each attempt."""
        self._landed: dict[str, set[int]] = {}
        self._in_doubt: set[str] = set()
        """The hosts whose last write landed without the agent learning of it."""
        self._stalled: set[Attempt] = set()
        self._asked_live: set[str] = set()
        self._going_out: dict[Attempt, tuple[str, Entry]] = {}
        self._recorded_keys: dict[str, str] = {}
        self._padding_sent = 0
        self._renewals = Renewals(self.attempts)

    def began(self, attempt: Attempt) -> None:
        if attempt.index >= 0 and not attempt.call.protocol.is_local_tool:
            attempt.identity = self._identify(attempt.call)
            with self.lock:
                attempt.fingerprint = self._recorded_key(attempt, attempt.call, attempt.identity)
            for recorded in self.index.with_key(attempt.fingerprint)[:1]:
                attempt.source = "recording"
                if recorded.call.dialect and recorded.call.body is attempt.call.body:
                    attempt.call.json = (
                        recorded.call.json
                    )  # A history is long to read, and to keep.
        super().began(attempt)

    def stalling(self, attempt: Attempt) -> None:
        # A client may walk away from a stalled call, which then never ends.
        self._take_stock(attempt, spoilt=attempt.fault is not None)
        self._stalled.add(attempt)
        super().stalling(attempt)

    def answer(self, attempt: Attempt, request: Request) -> Answer:
        call = attempt.call
        as_begun = attempt.index >= 0 and request is call.request
        call = call if as_begun else self._unscoped.classify(request)
        identity = attempt.identity if as_begun else self._identify(call)
        with self.lock:
            if self.obstacle:
                return Drop()
            if acknowledgement := call.protocol.acknowledgement():
                return acknowledgement
            key = attempt.fingerprint if as_begun else self._recorded_key(attempt, call, identity)
            recorded = self.pick(attempt, call, key)
            # Ids are no part of a key, so a broken history may have that of a sound one.
            if recorded and not (identity.history_error and recorded.entry.succeeded):
                answer = self._serve(attempt, call, recorded)
            else:
                attempt.source = "service"
                answer = self._unrecorded(attempt, call, identity)
        if answer is None:
            as_recorded = self._renewals.undone(call.request)
            if as_recorded is call.request:
                return self._secrets.reveal(call)
            return self._secrets.reveal(self._unscoped.classify(as_recorded)) or as_recorded
        # The index has the values that were known when it was made.
        if isinstance(answer, Response) and (self._secrets.has_news or not recorded):
            answer = self._secrets.restore(request, answer)
        return self._renewals.renewed(call, answer) if isinstance(answer, Response) else answer

    def heard(self, attempt: Attempt) -> None:
        served = attempt.served
        assert served is not None
        lowest_error = 400 if attempt.call.kind == "model" else 500
        if served.status >= lowest_error or served.status in _OUR_PROBLEM_STATUSES:
            self.halt(attempt, f"The real {attempt.call.label} answered {served.status}. {_AGAIN}")
        elif going := self._going_out.get(attempt):
            key, entry = going
            attempt.stand_in = self.live.keep(key, entry._replace(response=served)).response

    def ended(self, attempt: Attempt) -> None:
        super().ended(attempt)
        if attempt.index < 0:
            return
        if (
            attempt.sent
            and attempt.broke in ("unreachable", "error", "timeout")
            and not attempt.raw
        ):
            self.halt(attempt, f"The real {attempt.call.label} failed ({attempt.broke}). {_AGAIN}")
        if attempt not in self._stalled:
            spoilt = attempt.fault is not None and (attempt.errored or attempt.damaged)
            self._take_stock(attempt, spoilt=spoilt)

    def halt(self, attempt: Attempt, reason: str) -> None:
        self.halted_at = self.halted_at or attempt
        super().halt(attempt, reason)

    def pick(self, attempt: Attempt, call: Call, key: str) -> Recorded | None:
        """Of the recorded replies to this request, the next that fits what has been written."""
        options, host = self.index.with_key(key), self._host_of(call)
        if len(options) > 1:
            spelled = spelling(call)
            options = [each for each in options if each.spelling == spelled] or options
        if options and call.kind == "tool" and not call.write:
            written = len(self._landed.get(host, ()))
            current = [each for each in options if each.writes_before == written]
            earlier = [each for each in options if each.writes_before < written]
            if not current and earlier and self._may_check(host):
                return None  # It is checking on a write, which a reply from before would hide.
            if not (current or earlier):
                attempt.source = "future"
            options = current or earlier[-1:] or options
        unused = (each for each in options if each.position not in self.consumed)
        return next(unused, options[-1] if options else None)

    def _may_check(self, host: str) -> bool:
        """Whether the agent may not know of a write to `host` that has landed."""
        return host in self._in_doubt or (self.life > 0 and host in self._landed)

    def _identify(self, call: Call) -> Identity:
        identity = self.index.matcher.identify(call)
        if not (identity.history_error and call.dialect):
            return identity
        error = call.dialect.history_error(call.json or {}, self.index.waived_by(call))
        return identity._replace(history_error=error)

    def _recorded_key(self, attempt: Attempt, call: Call, identity: Identity) -> str:
        """The key of the recorded call that this one is, or else its own."""
        index, key = self.index, identity.key
        if index.with_key(key) or identity.history_error:
            return key
        if call.dialect:
            return (not (call.write or self.stand_in) and index.rejoined_by(identity)) or key
        meant = [each.call for each in index.at_endpoint(identity)]
        if call.write:
            attempt.taint = taint_of(call, self.attempts, meant)
        if attempt.taint or key in self._recorded_keys:
            return self._recorded_keys.get(key, key)
        # A read in a real model's other words asks another question. The stand-in's mean the same.
        worded = [a for a in self.attempts if a.part.move or (call.write and a.source == "service")]
        same = index.same_action_as(identity, context_of(worded), attempt.started)
        if call.acts and not same:
            attempt.taint = misreading_in(call, self.attempts, meant)
        if len({each.identity.key for each in same}) > 1:
            # After a lost reply, this may be a retry of that write or the next one.
            unsure = self._host_of(call) in self._in_doubt
            same = [] if unsure else [each for each in same if each.position not in self.consumed]
        return self._recorded_keys.setdefault(key, same[0].identity.key) if same else key

    def _take_stock(self, attempt: Attempt, *, spoilt: bool) -> None:
        call = attempt.call
        with self.lock:
            if spoilt and attempt in self.taken:  # A retry gets the same reply.
                self.consumed.discard(self.taken[attempt].position)
            if call.acts and attempt.landed and not call.protocol.is_local_tool:
                (self._in_doubt.add if spoilt else self._in_doubt.discard)(self._host_of(call))

    def _serve(self, attempt: Attempt, call: Call, recorded: Recorded) -> Answer:
        self.taken[attempt] = recorded
        self.consumed.add(recorded.position)
        if call.acts and recorded.entry.succeeded:
            self._landed.setdefault(self._host_of(call), set()).add(recorded.position)
        response, sent = recorded.entry.response, recorded.call.request
        if response is None:
            return _ending(recorded.entry) or Drop()
        if self.stand_in and (anew := self.stand_in.repeat(attempt, recorded)):
            return anew
        attempt.stand_in_ending = _ending(recorded.entry)
        coding, accepted = recorded.entry.coding, header(call.request.headers, "accept-encoding")
        # Any client can undo gzip. The others need a library, which this one may lack.
        attempt.stand_in_coding = coding if coding in f"gzip deflate {accepted}" else ""
        attempt.verbatim = (sent.url, recorded.call.body) == (call.request.url, call.body)
        return call.protocol.readdress(
            response if attempt.verbatim else _with_unused_ids(call, response)
        )

    def _unrecorded(self, attempt: Attempt, call: Call, identity: Identity) -> Answer:
        if call.kind == "other" or (call.write and attempt.index < 0):
            return self._background(call, identity)
        error = identity.history_error
        if (
            refusal := call.error("bad_request", message=error)
            if error
            else self.index.refusal_of(call)
        ):
            attempt.source, attempt.taint = "ours", None
            return refusal
        if self.stand_in and (played := self.stand_in.answer(attempt, call)):
            return played
        if call.write and self._scope.allows(call):
            return None
        if call.write and call.grant:
            attempt.source = "stand-in"
            return self._alike(call, identity) or json_response(200, _TOKEN)
        if call.write:
            return self._deny(attempt, self._unrecorded_write(call, identity))
        after_doubt = call.kind == "tool" and self._may_check(self._host_of(call))
        key = live_key(identity.key, after_doubt)
        kept = self.live.find(key) or (
            None if after_doubt else self.index.of_another_test(identity)
        )
        if call.kind == "model" or call.route.inference:
            # Kept replies count too, so that a trial ends alike whichever trials came before it.
            self._asked_live.add(key)
            if len(self._asked_live) > MAX_LIVE_CALLS_A_TRIAL:
                limit = f"the limit of {MAX_LIVE_CALLS_A_TRIAL} real replies a trial"
                past = f"That is past {limit}. `run --at SCHEDULE` has no such limit."
                return self._deny(attempt, f"{self._difference(call, identity)} {past}")
            self._padding_sent += padding_in(call.body)
            if self._padding_sent > _MAX_LIVE_PADDING and self._was_padded():
                limit = f"the limit of {_MAX_LIVE_PADDING >> 10} KiB of padding a trial"
                return self._deny(
                    attempt, f"{self._difference(call, identity)} That is past {limit}."
                )
            if kept is None and not self.live.spend():
                past = "Only the real model can answer, past --max-live-calls or --offline."
                return self._deny(attempt, f"{self._difference(call, identity)} {past}")
        if kept and kept.response:
            return call.protocol.readdress(_with_unused_ids(call, kept.response))
        self._going_out[attempt] = key, Entry.of(call, None, after_doubt=after_doubt)
        return None

    def _was_padded(self) -> bool:
        return any(isinstance(each.fault, HugeToolResultFault) for each in self.attempts[:])

    def _background(self, call: Call, identity: Identity) -> Response | None:
        """Telemetry, housekeeping and ignored URLs: reads go out, and the rest is swallowed."""
        if call.protocol.safe and not call.write:
            return None
        return self._alike(call, identity) or json_response(200, {})

    def _alike(self, call: Call, identity: Identity) -> Response | None:
        """The last good reply from the same endpoint."""
        replies = [e.entry.response for e in self.index.at_endpoint(identity) if e.entry.succeeded]
        return call.protocol.readdress(replies[-1]) if replies and replies[-1] else None

    def _unrecorded_write(self, call: Call, identity: Identity) -> str:
        return (
            f"{self._difference(call, identity)} A trial sends no new write. Add --read-only GLOB "
            "if it changes nothing, or --allow-writes GLOB if it is safe to send."
        )

    def _difference(self, call: Call, identity: Identity) -> str:
        return f"The recording lacks {call.label}{how_it_differs(identity, self.index)}."

    def _deny(self, attempt: Attempt, reason: str) -> Drop:
        attempt.fate = "not sent"
        self.halt(attempt, reason)
        return Drop()


def _ending(entry: Entry) -> Stall | Drop | None:
    if entry.failure == "timeout":  # The client gave up by then, and will again.
        return Stall(2 * (entry.ended - entry.started) + 1)
    return entry.failure and Drop(None if entry.failure == "dropped" else entry.failure)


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
