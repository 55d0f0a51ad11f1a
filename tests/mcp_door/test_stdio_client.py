"""The door in the official client's stdio transport."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters
from mcp.client import stdio

from agentic_chaos import chaos_session
from agentic_chaos.intercept.attaching import intercepting
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Response
from agentic_chaos.protocols.steps import Relay, Respond, Send
from tests.mcp_door.helpers import GENERATIONS, logged, teller


class Tape:
    """A handler that answers from memory whatever it has heard before."""

    def __init__(self):
        self.replies = {}
        self.urls = []

    def open(self, request):
        self.urls.append(request.url)
        key = json.dumps(Classifier().classify(request).protocol.data())
        if key in self.replies:
            yield Respond(self.replies[key])
        else:
            head = yield Send()
            self.replies[key] = Response(*head, (yield Relay(1 << 20)))


@pytest.mark.parametrize("mode", GENERATIONS)
def test_the_server_starts_only_for_a_call_that_must_reach_it(mode, tmp_path):
    log = tmp_path / "log"

    async def pay(*amounts):
        async with Client(teller(log), mode=mode) as client:
            results = [await client.call_tool("transfer", {"amount": n}) for n in amounts]
        return [result.structured_content["sent"] for result in results]

    with intercepting(tape := Tape()):
        assert asyncio.run(pay(1, 2)) == [1, 2]
        assert asyncio.run(pay(2, 2, 1)) == [2, 2, 1]
        assert logged(log) == ["started", "paid 1", "paid 2"]
        assert asyncio.run(pay(1, 3)) == [1, 3]
    assert logged(log)[3:] == ["started", "paid 3"]
    assert set(tape.urls) == {"stdio://teller"}


def test_calls_overlap_and_the_servers_own_messages_pass(tmp_path):
    progress = []

    async def note(done, total, message):
        progress.append((done, total))

    async def main():
        async with Client(teller(tmp_path / "log"), mode="legacy") as client:
            meetings = [client.call_tool("meet", {"last": last}) for last in (False, True)]
            results = await asyncio.gather(*meetings)
            results.append(await client.call_tool("chatty", progress_callback=note))
            terms = await client.read_resource("bank://terms")
        return [result.content[0].text for result in results] + [terms.contents[0].text]

    with chaos_session([], intercept=True) as session:
        assert asyncio.run(main()) == ["first", "last", "pinged", "No fees."]
    assert progress == [(1, 2)]
    labels = [call["step_name"] for call in session.to_report("mcp").model_dump()["calls"]]
    assert labels == ["mcp meet", "mcp meet", "mcp chatty", "mcp bank://terms"]


def test_a_wrapped_server_is_not_hit_a_second_time(tmp_path):
    async def main():
        async with Client(teller(tmp_path / "log", ["--inject", "tool_failure"])) as client:
            return [(await client.call_tool("get_balance")).is_error for _ in range(2)]

    with chaos_session(at="1:tool_failure", intercept=True):
        assert asyncio.run(main()) == [False, True]


def test_one_program_with_other_arguments_is_another_server(tmp_path):
    async def visit(log):
        async with Client(teller(tmp_path / log)):
            pass

    with intercepting(tape := Tape()):
        for log in ("a", "b", "a"):
            asyncio.run(visit(log))
    assert tape.urls == ["stdio://teller", "stdio://teller-2", "stdio://teller"]


def test_a_missing_program_fails_as_it_does_without_us():
    async def main():
        async with stdio.stdio_client(StdioServerParameters(command="no-such-mcp-server")):
            pass

    with chaos_session([], intercept=True), pytest.raises(FileNotFoundError):
        asyncio.run(main())


def test_the_client_is_left_as_it_was_found():
    before = dict(vars(stdio))
    with chaos_session([], intercept=True):
        assert vars(stdio) != before
    assert vars(stdio) == before
