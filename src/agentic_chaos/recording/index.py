"""A recording, arranged for answering a trial's requests."""

import time
from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from agentic_chaos.protocols.action import Context, is_same_action
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.identity import Identity
from agentic_chaos.recording.file import Entry, Recording
from agentic_chaos.recording.matching import Matcher, Spelling, spelling


class Recorded(NamedTuple):
    position: int
    entry: Entry
    call: Call
    identity: Identity
    spelling: Spelling
    writes_before: int
    """How many writes its host had taken when it was sent."""


class Index:
    def __init__(
        self, recording: Recording, classifier: Classifier, matcher: Matcher, test: str = ""
    ) -> None:
        """Of a suite, it has one `test`'s calls and the shared ones."""
        self.matcher = matcher
        self.all: list[Recorded] = []
        self._classifier = classifier
        self._of_other_tests: list[Entry] = []
        self._recorded_at = recording.finished_at - recording.seconds
        self._by_key: dict[str, list[Recorded]] = defaultdict(list)
        self._by_endpoint: dict[str, list[Recorded]] = defaultdict(list)
        self._tool_lists: dict[str, Response] = {}
        self._waived: dict[str, set[str]] = defaultdict(set)
        writes: Counter[str] = Counter()
        for position, entry in enumerate(recording.entries):
            if entry.test not in ("", test):
                self._of_other_tests.append(entry)
                continue
            call = classifier.classify(entry.request)
            if entry.response:
                classifier.learn(call, entry.response)
                if call.protocol.lists_tools:
                    self._tool_lists.setdefault(self._server_of(call), entry.response)
            host, identity = matcher.host(call), matcher.identify(call)
            recorded = Recorded(position, entry, call, identity, spelling(call), writes[host])
            writes[host] += call.acts and entry.succeeded
            if identity.history_error and call.dialect and entry.succeeded:
                self._waived[host] |= {v.rule for v in call.dialect.violations(call.json or {})}
            self.all.append(recorded)
            self._by_key[identity.key].append(recorded)
            self._by_endpoint[identity.endpoint].append(recorded)
        self.counted = [each for each in self.all if each.call.kind != "other"]
        self._context = Context([(each.call, each.entry.response) for each in self.all])
        conversations = (each.identity for each in self.all if each.call.dialect)
        by_length = sorted(conversations, key=lambda identity: -len(identity.parts))
        self._conversations = [(identity, identity.items()) for identity in by_length]

    def waived_by(self, call: Call) -> set[str]:
        """The rules of histories that the clean run broke, and this call's host let pass."""
        return self._waived.get(self.matcher.host(call), set())

    def with_key(self, key: str) -> list[Recorded]:
        return self._by_key.get(key, [])

    def of_another_test(self, identity: Identity) -> Entry | None:
        """A test that runs alone must fetch what an earlier one had left in a cache."""
        return self._borrowable.get(identity.key)

    @cached_property
    def _borrowable(self) -> dict[str, Entry]:
        calls = ((self._classifier.classify(e.request), e) for e in self._of_other_tests[::-1])
        return {self.matcher.identify(call).key: entry for call, entry in calls}

    def at_endpoint(self, identity: Identity) -> list[Recorded]:
        return self._by_endpoint.get(identity.endpoint, [])

    def rejoined_by(self, identity: Identity) -> str | None:
        """The key of the recorded request that this repeats with extra turns in the middle.

        Only the furthest that the conversation has come counts. One that ends as an earlier request
        did has read something again, and that request's reply would redo what is already done.
        """
        items = identity.items()
        furthest = 0
        for recorded, theirs in self._conversations:
            if len(recorded.parts) < furthest:
                break
            if theirs <= items:
                furthest = len(recorded.parts)
                if identity.parts[-1] in recorded.parts[-recorded.newest :]:
                    return recorded.key
        return None

    def same_action_as(self, identity: Identity, live: Context, seconds: float) -> list[Recorded]:
        """The recorded calls that differ only in the clock, or in the words of a `live` reply."""
        seconds += time.time() - self._recorded_at
        return [
            each
            for each in self.at_endpoint(identity)
            if is_same_action(
                each.identity.fields, identity.fields, self._context, live, seconds, guess_ids=False
            )
        ]

    def refusal_of(self, call: Call) -> Response | None:
        """What an MCP server answers to a call that its own list of tools rules out."""
        listing = self._tool_lists.get(self._server_of(call))
        return listing and call.protocol.rejection(listing)

    def _server_of(self, call: Call) -> str:
        return self.matcher.host(call) + call.route.path
