import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.protocols import sse

seeded = settings(derandomize=True, deadline=None, max_examples=200)
TOKENS = [
    b"data: ",
    b"data:",
    b"event: e",
    b": ping",
    b"\r",
    b"\n",
    b"\r\n",
    b"\xc3",
    b"\xa9",
    b"1",
]


def fed(chunks):
    parser = sse.Parser()
    return [event for chunk in chunks for event in parser.feed(chunk)] + parser.end()


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        (b"data: 1\n\ndata: 2\n\n", [(None, "1"), (None, "2")]),
        (b"data: 1\r\n\r\ndata: 2\r\n\r\n", [(None, "1"), (None, "2")]),
        (b"data: 1\r\rdata: 2\r\r", [(None, "1"), (None, "2")]),
        (b"event: e\r\ndata:a\r\ndata:  b\r\n\r\n", [("e", "a\n b")]),
        (b": ping\n\ndata\n\n", [(None, None), (None, "")]),
        ("\ufeffdata: é\u2028\x0b!\n\n".encode(), [(None, "é\u2028\x0b!")]),
        (b"data: 1\n\ndata: 2\n", [(None, "1"), (None, None)]),
    ],
)
def test_events_whole_and_byte_by_byte(stream, expected):
    assert [(event.name, event.data) for event in sse.parse(stream)] == expected
    assert fed(bytes([byte]) for byte in stream) == sse.parse(stream)


@seeded
@given(st.lists(st.sampled_from(TOKENS), max_size=20).map(b"".join))
def test_every_split_parses_alike_and_loses_no_byte(stream):
    whole = sse.parse(stream)
    assert sse.join(whole) == stream
    for split in range(len(stream)):
        assert fed([stream[:split], stream[split:]]) == whole


@seeded
@given(st.text() | st.dictionaries(st.text(), st.text()), st.none() | st.just("name"))
def test_a_written_event_parses_as_itself(data, name):
    event = sse.event(data, name)
    assert sse.parse(event.raw) == [event]


@pytest.mark.parametrize("ending", [b"\n\n", b"\r\n\r\n"])
def test_an_event_is_given_as_soon_as_it_ends(ending):
    assert [event.data for event in sse.Parser().feed(b"data: 1" + ending)] == ["1"]


@pytest.mark.parametrize("size", [7, 1000])
def test_an_oversized_event_passes_without_data(monkeypatch, size):
    monkeypatch.setattr(sse, "MAX_EVENT_BYTES", 20)
    stream = b"data: " + b"x" * 50 + b"\ndata: tail\n\ndata: 2\n\n"
    events = fed(stream[start : start + size] for start in range(0, len(stream), size))
    assert sse.join(events) == stream
    assert [event.data for event in events if event.data] == ["2"]
