"""The stream framings that dialects bring with them."""

import json
from itertools import pairwise

import pytest
from botocore.eventstream import EventStreamBuffer
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.protocols.providers.bedrock.event_stream import ChunkStream, EventStream
from agentic_chaos.protocols.providers.ollama.json_lines import JsonLines

each_framing = pytest.mark.parametrize(
    "framing", [EventStream(), ChunkStream(), JsonLines()], ids=lambda each: type(each).__name__
)
payloads = st.lists(st.text().map(lambda text: {"type": "t", "text": text}), max_size=4)


def fed(framing, stream, cuts):
    parser, places = framing.parser(), [0, *sorted(cuts), None]
    return [e for a, b in pairwise(places) for e in parser.feed(stream[a:b])] + parser.end()


@each_framing
@settings(derandomize=True, deadline=None, max_examples=40)
@given(sent=payloads, cuts=st.lists(st.integers(0, 400)))
def test_events_read_back_however_they_are_split(framing, sent, cuts):
    events = [framing.event(payload, "t") for payload in sent]
    assert fed(framing, framing.join(events), cuts) == events
    assert [json.loads(event.data) for event in events] == sent


@each_framing
@settings(derandomize=True, deadline=None, max_examples=60)
@given(sent=payloads, at=st.integers(0, 200), junk=st.binary(), cuts=st.lists(st.integers(0, 400)))
def test_a_damaged_stream_loses_no_byte(framing, sent, at, junk, cuts):
    sound = framing.join(framing.event(payload, "t") for payload in sent)
    stream = sound[:at] + junk + sound[at + 1 :]
    assert framing.join(fed(framing, stream, cuts)) == stream


@each_framing
def test_text_is_found_and_edited_in_a_stream_or_a_plain_body(framing):
    def edit(text):
        return text.replace(b"SECRET", b"stand-in")

    stream = framing.event({"type": "t", "key": "SECRET"}, "t").raw
    assert b"SECRET" in framing.readable(stream)
    assert (
        framing.edit_text(stream, edit) == framing.event({"type": "t", "key": "stand-in"}, "t").raw
    )
    assert framing.edit_text(b'{"key": "SECRET"}', edit) == b'{"key": "stand-in"}'


def test_botocore_reads_our_frames():
    buffer, framing = EventStreamBuffer(), EventStream()
    buffer.add_data(framing.event({}, "metadata").raw + framing.event({}, "someException").raw)
    event, error = buffer
    assert (event.headers[":event-type"], event.payload) == ("metadata", b"{}")
    assert (error.headers[":message-type"], error.headers[":exception-type"]) == (
        "exception",
        "someException",
    )


def test_a_frame_with_a_wrong_checksum_is_not_read_and_the_next_is():
    sound = EventStream().event({}, "metadata")
    first, second = EventStream().parse(sound.raw.replace(b"{}", b"[]") + sound.raw)
    assert (first.data, second) == (None, sound)
