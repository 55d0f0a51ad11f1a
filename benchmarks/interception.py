"""What `chaos_session(intercept=True)` adds to an SDK call on which no fault fires.

In all rows but the last, the model answers at once from loopback, which is the worst case.
"""

import asyncio
import sys
import time
from collections.abc import Callable
from statistics import median

import anthropic
import openai

from agentic_chaos.chaos import chaos_session
from benchmarks.harness import show
from benchmarks.servers import upstream

ASK = {"model": "m", "messages": [{"role": "user", "content": "x" * 2_000}]}
BATCH = 20


def typical(call: Callable[[], object]) -> float:
    call()  # the first call after patching refills the interpreter's caches
    times = []
    for _ in range(BATCH):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return median(times)


def compare(what: str, call: Callable[[], object], rounds: int) -> list[str]:
    """Short batches in turn, so that a busy spell on the machine falls on both alike."""
    plain, intercepted = [], []
    for _ in range(rounds):
        plain.append(typical(call))
        with chaos_session([], intercept=True) as session:
            intercepted.append(typical(call))
        if len(session.calls) != BATCH + 1:
            raise SystemExit(f"{what}: the calls were not intercepted.")
    ratio = median(ours / bare for ours, bare in zip(intercepted, plain, strict=True))
    figures = [f"{median(times) * 1e6:,.0f} us" for times in (intercepted, plain)]
    return [what, *figures, f"{ratio - 1:+.1%}", "+3% or less"]


def main() -> None:
    rounds = 15 if "--quick" in sys.argv else 80
    loop = asyncio.new_event_loop()
    with upstream() as model:
        chat = openai.OpenAI(base_url=f"{model.url}/v1", api_key="k").chat.completions
        achat = openai.AsyncOpenAI(base_url=f"{model.url}/v1", api_key="k").chat.completions
        streaming = openai.OpenAI(
            base_url=f"{model.url}/events/50/v1", api_key="k"
        ).chat.completions
        messages = anthropic.Anthropic(base_url=model.url, api_key="k").messages
        slow = openai.OpenAI(base_url=f"{model.url}/slow/10/v1", api_key="k").chat.completions
        calls = {
            "OpenAI": lambda: chat.create(**ASK),
            "OpenAI, async": lambda: loop.run_until_complete(achat.create(**ASK)),
            "OpenAI, 50 chunks": lambda: list(streaming.create(**ASK, stream=True)),
            "Anthropic": lambda: messages.create(**ASK, max_tokens=9),
            "OpenAI, model takes 10 ms": lambda: slow.create(**ASK),
        }
        rows = [compare(what, call, rounds) for what, call in calls.items()]
    show("An intercepted SDK call", ["", "ours", "without us", "added", "target"], rows)


if __name__ == "__main__":
    main()
