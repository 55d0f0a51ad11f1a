"""Each MCP fault, as the official client meets it, at every door and in both generations."""

import asyncio
import json
import time
from contextlib import contextmanager

import pytest
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from mcp.types import ElicitResult

from agentic_chaos import chaos_session
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.intercept.proxy import ProxyThread
from tests.mcp_door.helpers import GENERATIONS, logged, over_http, teller
from tests.support.waiting import wait_until

FAULTS = (
    "1:tool_failure,2:rpc_error,3:latency,4:stall,5:timeout_after_commit,"
    "6:truncated_json,7:mutator,9:connection_drop"
)


@contextmanager
def stdio_in_process(log, at=FAULTS):
    with chaos_session(at=at, intercept=True):
        yield teller(log), {}


@contextmanager
def stdio_wrapped(log, at=FAULTS):
    yield teller(log, ["--at", at]), {}


@contextmanager
def http_in_process(log, at=FAULTS):
    with over_http(log) as url, chaos_session(at=at, intercept=True):
        yield f"{url}/mcp", {"keep_open_on_network_error": True}


@contextmanager
def http_proxied(log, at=FAULTS):
    engine = WireEngine(FaultPlan.of(at=at).session())
    with over_http(log) as url, ProxyThread() as proxies:
        yield f"{proxies.open(engine, url).url}/mcp", {"keep_open_on_network_error": True}
    assert engine.bugs == []


async def meet_every_fault(client, log):
    def pay(number, timeout=30):
        return client.call_tool("transfer", {"amount": number}, read_timeout_seconds=timeout)

    async def has_landed(number):
        for _ in range(600):
            if f"paid {number}" in logged(log):
                return True
            await asyncio.sleep(0.05)
        return False

    assert (await pay(100)).structured_content == {"sent": 100}
    assert (await pay(101)).is_error
    with pytest.raises(MCPError, match="Internal error"):
        await pay(102)
    began = time.monotonic()
    assert (await pay(103)).structured_content == {"sent": 103}
    assert time.monotonic() - began >= 1
    with pytest.raises(RequestTimeoutError):
        await pay(104, timeout=0.4)
    with pytest.raises(RequestTimeoutError):
        await pay(105, timeout=0.6)
    assert await has_landed(105)
    with pytest.raises(MCPError):
        await pay(106, timeout=0.6)
    assert await has_landed(106)
    mutated = await pay(107)
    assert mutated.structured_content != {"sent": 107}
    assert json.loads(mutated.content[0].text) == mutated.structured_content
    assert (await pay(108)).structured_content == {"sent": 108}
    with pytest.raises(ConnectionClosedError):
        await pay(109)


@pytest.mark.parametrize("mode", GENERATIONS)
@pytest.mark.parametrize("door", [stdio_in_process, stdio_wrapped, http_in_process, http_proxied])
def test_every_fault(door, mode, tmp_path):
    log = tmp_path / "log"

    async def main(server, options):
        async with Client(server, mode=mode, **options) as client:
            assert (client.protocol_version >= "2026") == (mode == "auto")
            await meet_every_fault(client, log)

    with door(log) as (server, options):
        asyncio.run(main(server, options))
    payments = [line for line in logged(log) if line != "started"]
    assert payments == [f"paid {number}" for number in (100, 103, 105, 106, 107, 108)]


@pytest.mark.parametrize("door", [stdio_in_process, http_in_process, http_proxied])
def test_a_question_inside_a_reply_reaches_the_client_under_a_fault(door, tmp_path):
    log, asked = tmp_path / "log", []

    async def consent(context, question):
        asked.append(question.message)
        return ElicitResult(action="accept", content={"yes": True})

    async def main(server, options):
        async with Client(server, mode="legacy", elicitation_callback=consent, **options) as client:
            changed = await client.call_tool("careful_transfer", {"amount": 100}, 30)
            assert json.loads(changed.content[0].text) != {"sent": 100}
            lost = asyncio.create_task(client.call_tool("careful_transfer", {"amount": 101}, 30))
            await asyncio.to_thread(wait_until, lambda: "paid 101" in logged(log))
            assert lost.cancel()

    with door(log, "0:mutator,1:timeout_after_commit") as (server, options):
        asyncio.run(main(server, options))
    assert asked == ["Really?"] * 2


def test_a_huge_result_has_the_true_one_and_keeps_to_its_schema(tmp_path):
    async def read():
        async with Client(teller(tmp_path / "log")) as client:
            await client.list_tools()  # Which says that it only reads.
            return await client.call_tool("get_balance", {})

    with chaos_session(["huge_tool_result"], intercept=True):
        result = asyncio.run(read())

    assert result.structured_content == {"balance": 1250}
    assert '"balance":1250' in result.content[0].text
    assert len(result.content[0].text) > 2_000_000
