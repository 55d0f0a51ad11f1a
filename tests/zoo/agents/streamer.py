"""Shows the model's text as it arrives. After a broken stream it says so, and starts again."""

import common
import openai
import plain
from apis import chat_messages

client = openai.OpenAI(timeout=common.TIMEOUT, max_retries=0)


def ask(history):
    print("assistant> ", end="", flush=True)
    try:
        body = {"model": "m", "messages": list(chat_messages(history)), "tools": common.CHAT_TOOLS}
        with common.deadline(), client.chat.completions.stream(**body) as stream:
            for event in stream:
                if event.type == "content.delta":
                    print(event.delta, end="", flush=True)
            completion = stream.get_final_completion().to_dict()
        return plain.ask(history, send=lambda url, body: completion)
    except Exception:
        print(" [interrupted]", end="")
        raise
    finally:
        if history[-1].role == "tool":
            print()


plain.converse(ask=ask)
