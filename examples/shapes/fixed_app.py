"""The same service. It sends nothing until it has the whole reply, and says so when it fails."""

import asyncio
from collections import defaultdict

from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from openai import APIStatusError, AsyncOpenAI

app = FastAPI()
model = AsyncOpenAI(timeout=20)
sessions = defaultdict(list)


async def whole_reply(messages):
    pieces, finish = [], None
    stream = await model.chat.completions.create(
        model="gpt-4o-mini", messages=messages, stream=True
    )
    async for chunk in stream:
        for choice in chunk.choices:
            pieces.append(choice.delta.content or "")
            finish = choice.finish_reason or finish
    if finish != "stop" or not any(pieces):
        raise ValueError(f"The reply is not whole: {finish}")
    return pieces


async def with_retries(messages):
    for attempt in range(3):
        try:
            return await asyncio.wait_for(whole_reply(messages), 60)
        except APIStatusError:
            break  # The SDK has retried, if that could help.
        except Exception:
            await asyncio.sleep(2**attempt)
    raise HTTPException(502, "The model is unavailable.")


@app.post("/chat/{session}")
async def chat(session: str, question: dict[str, str]):
    asked = [*sessions[session], {"role": "user", "content": question["text"]}]
    pieces = await with_retries(asked)
    sessions[session] = [*asked, {"role": "assistant", "content": "".join(pieces)}]
    return StreamingResponse(iter(pieces), media_type="text/plain")
