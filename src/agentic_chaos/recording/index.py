"""A recording, arranged for answering a trial's requests."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Response
from agentic_chaos.recording.file import Entry, Recording
from agentic_chaos.recording.shapes import Shape, Shaper, host_of


class Recorded(NamedTuple):
    position: int
    entry: Entry
    call: Call
    shape: Shape
    writes_before: int
    """How many writes its host had taken when it was sent."""


class Index:
    def __init__(self, recording: Recording, classifier: Classifier, shaper: Shaper) -> None:
        self.shaper = shaper
        self.all: list[Recorded] = []
        self._by_key: dict[str, list[Recorded]] = defaultdict(list)
        self._by_endpoint: dict[str, Recorded] = {}
        self._tool_lists: dict[str, Response] = {}
        writes: Counter[str] = Counter()
        for position, entry in enumerate(recording.entries):
            call = classifier.classify(entry.request)
            if entry.response:
                classifier.learn(call, entry.response)
                if call.protocol.lists_tools:
                    self._tool_lists.setdefault(_server_of(call), entry.response)
            recorded = Recorded(position, entry, call, shaper.shape(call), writes[host_of(call)])
            writes[host_of(call)] += call.write and entry.succeeded
            self.all.append(recorded)
            self._by_key[recorded.shape.key].append(recorded)
            self._by_endpoint[recorded.shape.endpoint] = recorded
        self.counted = [each for each in self.all if each.call.kind != "other"]
        self.twinned = {key for key, alike in self._by_key.items() if _sent_side_by_side(alike)}
        """The requests that more than one thread or task sends."""
        conversations = (each.shape for each in self.all if each.call.dialect)
        by_length = sorted(conversations, key=lambda shape: -len(shape.parts))
        self._conversations = [(shape, shape.items()) for shape in by_length]

    def same_as(self, shape: Shape) -> list[Recorded]:
        """The recorded requests that `shape` repeats, in order: the very same ones, if any are."""
        alike = self._by_key.get(shape.key, [])
        return [each for each in alike if each.shape.exact == shape.exact] or alike

    def rejoined_by(self, shape: Shape) -> list[Recorded]:
        """The recorded requests that `shape` repeats with extra turns in the middle.

        Only the furthest that the conversation has come counts. One that ends as an earlier request
        did has read something again, and that request's reply would redo what is already done.
        """
        items = shape.items()
        furthest = 0
        for recorded, theirs in self._conversations:
            if len(recorded.parts) < furthest:
                break
            if theirs <= items:
                furthest = len(recorded.parts)
                if shape.parts[-1] in recorded.parts[-recorded.newest :]:
                    return self._by_key[recorded.key]
        return []

    def refusal_of(self, call: Call) -> Response | None:
        """What an MCP server answers to a call that its own list of tools rules out."""
        listing = self._tool_lists.get(_server_of(call))
        return listing and call.protocol.rejection(listing)

    def at_endpoint(self, shape: Shape) -> Recorded | None:
        return self._by_endpoint.get(shape.endpoint)


def _server_of(call: Call) -> str:
    return host_of(call) + call.route.path


def _sent_side_by_side(alike: list[Recorded]) -> bool:
    return any(
        one.request.lane != other.request.lane or other.started < one.ended
        for one, other in pairwise(each.entry for each in alike)
    )
