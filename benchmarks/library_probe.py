"""The measurements of `benchmarks.library`, run under our interpreter and under the peer's."""

import asyncio
import json
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from agentic_chaos import (
    AuthErrorFault,
    SilentDegradationFault,
    StreamCutFault,
    chaos_acall,
    chaos_astream,
    chaos_call,
    chaos_session,
    chaos_stream,
    wrap_tool,
)
from agentic_chaos.chaos.provider_faults import AuthError

CALLS = 3_000  # Under the call log's cap, so that every call pays for its record.


def echo(text):
    return text


async def aecho(text):
    return text


def calls():
    for _ in range(CALLS):
        chaos_call(echo, "The answer is Paris.", step_name="llm")


def failing_calls():
    for _ in range(CALLS):
        try:  # noqa: SIM105
            chaos_call(echo, "The answer is Paris.", step_name="llm")
        except AuthError:
            pass


def tool_calls(tool=wrap_tool(echo)):  # noqa: B008
    for _ in range(CALLS):
        tool("The answer is Paris.")


async def acalls():
    for _ in range(CALLS):
        await chaos_acall(aecho, "The answer is Paris.", step_name="llm")


def chunks():
    for _ in chaos_stream(iter(range(CALLS))):
        pass


async def achunks():
    async def source():
        for chunk in range(CALLS):
            yield chunk

    async for _ in chaos_astream(source()):
        pass


async def each(work, faults):
    best = float("inf")
    for _ in range(3):
        with nullcontext() if faults is None else chaos_session(faults):
            start = time.process_time()
            if pending := work():
                await pending
            best = min(best, time.process_time() - start)
    return best / CALLS


async def cost():
    never, late_cut = AuthErrorFault(probability=0), StreamCutFault(CALLS + 1)
    cases = {
        "chaos_call in a session, no fault": (calls, []),
        "chaos_call in a session, probability 0": (calls, [never]),
        "wrap_tool in a session, no fault": (tool_calls, []),
        "chaos_call, injecting an error": (failing_calls, [AuthErrorFault()]),
        "chaos_call, injecting damage": (calls, [SilentDegradationFault()]),
        "chaos_acall": (acalls, [never]),
        "one stream chunk": (chunks, [late_cut]),
        "one async stream chunk": (achunks, [late_cut]),
        "chaos_call outside a session": (calls, None),
        "wrap_tool outside a session": (tool_calls, None),
        "chaos_acall outside a session": (acalls, None),
        "one stream chunk outside a session": (chunks, None),
    }
    return {name: await each(*case) for name, case in cases.items()}


async def load(each_makes=100):
    def thread_work(_):
        return sum(chaos_call(echo, "clean") == "hit" for _ in range(each_makes))

    async def task_work():
        hits = 0
        for _ in range(each_makes):
            hits += await chaos_acall(asyncio.sleep, 0, "clean") == "hit"
        return hits

    fault = SilentDegradationFault(lambda _: "hit", probability=0.5)
    start = time.perf_counter()
    with chaos_session([fault], process_wide=True) as session, ThreadPoolExecutor(64) as pool:
        threads = pool.map(thread_work, range(64))
        felt = sum(await asyncio.gather(*(task_work() for _ in range(1_000)))) + sum(threads)
    return {
        "calls made": 1_064 * each_makes,
        "calls counted": len(session.calls) + session.calls.dropped,
        "hits that callers saw": felt,
        "events counted": session.event_counts.total(),
        "seconds": round(time.perf_counter() - start, 2),
        "peak memory, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run({"cost": cost, "load": load}[sys.argv[1]]())))
