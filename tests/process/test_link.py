"""The link's format, as docs/link.md describes it."""

import json
import math
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentic_chaos.in_agent.link import frames
from agentic_chaos.in_agent.link.packing import pack, unpack
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.protocols import steps
from agentic_chaos.protocols.http import Head, Request, Response
from tests.support.launching import agent_in, start

# A high surrogate just before a low one is a pair, which JSON reads as one character.
texts = st.lists(st.text() | st.sampled_from(["\udc80", "\ud800 ", '{"$bytes": 1}'])).map("".join)
headers = st.lists(st.tuples(texts, texts), max_size=3)
statuses, durations = st.integers(100, 599), st.floats(min_value=0)
names = st.lists(texts, max_size=3).map(tuple)
requests = st.builds(
    Request, texts, texts, headers, st.binary(), names, st.integers(0, 2**53), names
)
heads = st.builds(Head, statuses, headers)
records = st.one_of(
    st.sampled_from([None, steps.Read(), steps.Drop(), steps.Stall(), steps.Wait(math.inf)]),
    st.binary(),
    requests,
    heads,
    st.builds(steps.Send, st.none() | requests),
    st.builds(steps.Relay, st.integers(0)),
    st.builds(steps.Respond, st.builds(Response, statuses, headers, st.binary())),
    st.builds(steps.Begin, heads),
    st.builds(steps.Emit, st.binary()),
    st.builds(steps.Wait, durations),
    st.builds(steps.Stall, durations, texts),
    st.builds(steps.Hit, texts),
    st.builds(steps.Perform, texts, texts),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(records, max_size=5))
def test_records_arrive_as_they_were_sent_in_strict_json(sent):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        frames.send(ours, {"steps": list(map(pack, sent))})
        raw = theirs.recv(1 << 20, socket.MSG_PEEK)
        received = list(map(unpack, frames.receive(theirs)["steps"]))
    assert repr(received) == repr(sent)  # Records of different types can be equal as tuples.
    json.loads(raw[8 : 8 + int.from_bytes(raw[:4], "big")], parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "text", ["not JSON", "[]", '{"body": {"$bytes": 9}}', '{"topic": "open", "pid": 1}']
)
def test_a_bad_message_is_the_hooks_bug_and_leaves_nobody_waiting(tmp_path, text):
    source = """
        import os, socket, struct, sys
        port, token = os.environ["AGENTIC_CHAOS_LINK"].split("/")
        with socket.create_connection(("127.0.0.1", int(port))) as link:
            text = sys.argv[1].encode()
            link.sendall(token.encode() + struct.pack(">II", len(text), 0) + text)
            link.recv(1000)
    """
    with Launcher(agent_in(tmp_path, source, text)) as launcher:
        handler = start(launcher)
        assert handler.run.wait(60).exit_code == 0
    assert handler.bugs and not handler.requests
