import asyncio
import time

import pytest

import agentic_chaos as ac
from agentic_chaos import chaos_astream, chaos_session, chaos_stream
from agentic_chaos.chaos.streaming import StreamHangError


class Source:
    """Iterable both ways, and counts what is done to it."""

    def __init__(self, chunks="abc"):
        self.chunks, self.reads, self.closes = iter(chunks), 0, 0

    def __iter__(self):
        return self

    __aiter__ = __iter__

    def __next__(self):
        self.reads += 1
        return next(self.chunks)

    async def __anext__(self):
        try:
            return next(self)
        except StopIteration:
            raise StopAsyncIteration from None

    def close(self):
        self.closes += 1

    async def aclose(self):
        self.close()


class Blocking:
    """Steps an async stream from synchronous code, in the caller's own context."""

    def __init__(self, stream):
        self.stream = stream

    def __iter__(self):
        return self

    def __next__(self):
        try:
            self.stream.__anext__().send(None)
        except StopIteration as done:
            return done.value
        except StopAsyncIteration:
            raise StopIteration from None

    def close(self):
        with pytest.raises(StopIteration):
            self.stream.aclose().send(None)


@pytest.fixture(params=["sync", "async"])
def stream(request):
    if request.param == "sync":
        return chaos_stream
    return lambda *args, **kwargs: Blocking(chaos_astream(*args, **kwargs))


@pytest.fixture
def waits(monkeypatch):
    waited = []

    async def asleep(seconds):
        waited.append(seconds)

    monkeypatch.setattr(time, "sleep", lambda seconds: seconds and waited.append(seconds))
    monkeypatch.setattr(asyncio, "sleep", asleep)
    return waited


def test_a_list_is_a_source():
    with chaos_session([ac.StreamCutFault(after_chunks=2)]):
        chunks = list(chaos_stream(["Hello", " world", "!"], step_name="answer"))
    assert chunks == ["Hello", " world"]


@pytest.mark.parametrize(("after", "reads", "events"), [(0, 0, 1), (2, 2, 1), (3, 3, 1), (4, 4, 0)])
def test_a_cut_never_reads_ahead(stream, after, reads, events):
    source = Source()
    with chaos_session([ac.StreamCutFault(after)]) as session:
        assert "".join(stream(source, step_name="answer")) == "abc"[:after]
    assert (source.reads, source.closes) == (reads, 1)
    detail = {"chunks_delivered": after, "delay_seconds": 0.0, "after_chunks": after}
    seen = [(event.outcome, event.step_name, event.detail) for event in session.events]
    assert seen == [("degraded", "answer", detail)] * events


def test_a_hang_waits_then_raises(stream, waits):
    source = Source()
    with chaos_session([ac.StreamHangFault(after_chunks=1, delay_seconds=7)]) as session:
        chunks = stream(source)
        assert (next(chunks), session.events) == ("a", [])
        with pytest.raises(StreamHangError) as raised:
            next(chunks)
    assert raised.value.event is session.events[0]
    assert (waits, source.reads, source.closes, session.events[0].outcome) == ([7], 1, 1, "errored")
    assert session.calls.as_json()[0]["error_type"] == "StreamHangError"


@pytest.mark.parametrize(
    ("fault", "text", "delays", "delivered"),
    [
        ("slow_ttft", "abc", 1, [0]),
        ("slow_chunks", "abc", 2, [1]),
        ("slow_ttft", "", 0, []),
        ("slow_chunks", "a", 0, []),
    ],
)
def test_slow_streams(stream, waits, fault, text, delays, delivered):
    with chaos_session(fault) as session:
        assert "".join(stream(Source(text))) == text
    assert waits == [1.0] * delays
    seen = [(event.outcome, event.detail["chunks_delivered"]) for event in session.events]
    assert seen == [("delayed", count) for count in delivered]


@pytest.mark.parametrize("reads", [0, 1])
def test_closing_early_closes_the_source_once(stream, reads):
    source = Source()
    with chaos_session([ac.StreamCutFault(2)]) as session:
        chunks = stream(source)
        for _ in range(reads):
            next(chunks)
        assert session.safety.in_flight == reads
        chunks.close()
    assert (source.reads, source.closes, session.events) == (reads, 1, [])
    assert [call["status"] for call in session.calls.as_json()] == ["ok"] * reads


def test_outside_a_session_chunks_pass_and_the_source_closes(stream):
    source = Source()
    assert (list(stream(source)), source.closes) == (["a", "b", "c"], 1)


def test_one_fault_must_be_selected(stream):
    with chaos_session("stream_cut,slow_ttft"):
        with pytest.raises(ValueError, match="Select one fault"):
            list(stream(Source()))
        assert list(stream(Source(), faults=["stream_cut"])) == ["a"]


def test_probability_is_sampled_once_for_a_stream(stream):
    with chaos_session([ac.StreamCutFault(probability=0.5, seed=1)]):
        assert {"".join(stream(Source())) for _ in range(20)} == {"a", "abc"}


@pytest.mark.parametrize("fault", ["stream_cut", "stream_hang", "slow_ttft", "slow_chunks"])
def test_a_dry_run_plans_once_and_delivers_everything(stream, waits, fault):
    with chaos_session(fault, dry_run=True) as session:
        assert "".join(stream(Source())) == "abc"
    assert (waits, session.events, len(session.planned_events)) == ([], [], 1)


def test_an_abort_stops_an_open_stream(stream):
    source = Source()
    with chaos_session([], breaker=ac.CircuitBreaker(max_cost_usd=1)) as session:
        chunks = stream(source)
        next(chunks)
        with pytest.raises(ac.ChaosAbortedError):
            session.record_cost(1)
        with pytest.raises(ac.ChaosAbortedError):
            next(chunks)
    assert (source.reads, source.closes, session.safety.abort["in_flight_at_abort"]) == (1, 1, 1)


def test_a_hang_can_be_cancelled():
    async def main():
        source = Source()
        with chaos_session([ac.StreamHangFault(delay_seconds=60)]) as session:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(chaos_astream(source)), 0.01)
            assert (source.closes, session.safety.in_flight) == (1, 0)

    asyncio.run(main())
