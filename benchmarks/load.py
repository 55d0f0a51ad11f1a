"""The proxy under load: flat memory, and no event lost or doubled. Needs Linux and wrk."""

import asyncio
import resource
import sys
import time

import aiohttp

from benchmarks.harness import show
from benchmarks.proxy import load, need
from benchmarks.servers import Server, our_proxy, upstream
from benchmarks.upstream import event, request_body

WARM_UP = 15_000  # the call log is full by then
PATH = "/v1/chat/completions"
JSON = {"content-type": "application/json"}


def many_requests(model: Server, wanted: int, what: str, *options: str) -> list[str]:
    with our_proxy(model.url, *options) as proxy:
        sent, warm = 0, 0.0
        while sent < WARM_UP + wanted:
            sent += load(proxy, 2_000, 32, 2).requests
            if sent >= WARM_UP:
                warm = warm or proxy.megabytes()
        now = proxy.megabytes()
    result = f"{warm:.1f} MB once warm, {now:.1f} MB at the end"
    return [f"{sent:,} requests, {what}", result, f"{now / warm:.2f}", "flat"]


async def streams(base: str, model: Server, count: int, events: int) -> float:
    """Holds `count` streams open at once, checks every byte, and returns the seconds taken."""
    expected = b"".join(map(event, range(events)))
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        url = f"{base}/events/{events}/held{PATH}"
        began = time.perf_counter()
        opening = [session.post(url, data=request_body(100), headers=JSON) for _ in range(count)]
        responses = await asyncio.gather(*opening)
        await session.get(f"{model.url}/release")
        bodies = await asyncio.gather(*(response.read() for response in responses))
    if wrong := sum(body != expected for body in bodies):
        raise SystemExit(f"{wrong} of {count} streams lost or doubled an event.")
    return time.perf_counter() - began


def stream_row(count: int, events: int) -> list[str]:
    with upstream() as model:
        direct = asyncio.run(streams(model.url, model, count, events))
    with upstream() as model, our_proxy(model.url) as proxy:
        seconds = asyncio.run(streams(proxy.url, model, count, events))
        peak = proxy.megabytes("VmHWM")
    result = f"all whole in {seconds:.1f} s (direct: {direct:.1f} s), peak {peak:.0f} MB"
    return [f"{count:,} x {events:,} events", result, f"{seconds / direct:.2f}", "none lost"]


def main() -> None:
    need("wrk")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    wanted = 100_000 if "--quick" in sys.argv else 1_000_000
    with upstream() as model:
        rows = [
            many_requests(model, wanted, "no fault"),
            many_requests(model, wanted // 4, "each edited", "--inject", "empty_reply"),
        ]
    rows += [stream_row(1_000, 100), stream_row(1, 100_000)]
    show("The proxy under load", ["", "result", "ratio", "target"], rows)


if __name__ == "__main__":
    main()
