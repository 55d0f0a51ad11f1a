"""A chat service that streams whatever the model sends, and remembers it as the answer."""

from collections import defaultdict

from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from openai import AsyncOpenAI

app = FastAPI()
model = AsyncOpenAI(timeout=20)
sessions = defaultdict(list)


@app.post("/chat/{session}")
async def chat(session: str, question: dict[str, str]):
    history = sessions[session]
    history.append({"role": "user", "content": question["text"]})
    stream = await model.chat.completions.create(model="gpt-4o-mini", messages=history, stream=True)

    async def words():
        answer = ""
        async for chunk in stream:
            if chunk.choices and (text := chunk.choices[0].delta.content):
                answer += text
                yield text
        history.append({"role": "assistant", "content": answer})

    return StreamingResponse(words(), media_type="text/plain")
