"""Faults on a real OpenAI client, against the offline model. Needs `pip install openai`."""

import openai

from agentic_chaos import RateLimitStormFault, StreamCutFault, chaos_session, mock, patch_openai


def ask(client: openai.OpenAI) -> str:
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    try:
        with client.chat.completions.create(model="m", messages=messages, stream=True) as stream:
            return "".join(chunk.choices[0].delta.content or "" for chunk in stream)
    except openai.RateLimitError as error:
        return f"rate limited, retry after {error.response.headers['retry-after']} s"


if __name__ == "__main__":
    with mock.serve(["The capital of France is Paris."]) as model:
        client = openai.OpenAI(base_url=f"{model.url}/v1", api_key="mock")
        for fault in (StreamCutFault(after_chunks=2), RateLimitStormFault(retry_after=3)):
            with chaos_session([fault]):
                patch_openai(client)
                print(f"{fault.name}: {ask(client)}")
        print(f"restored: {ask(client)}")
