"""How both chats ask the model."""

import sys
import time

from openai import APIStatusError, OpenAI

model = OpenAI(timeout=20)


def ask(messages):
    return model.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0]


def checked(messages):
    for attempt in range(3):
        try:
            choice = ask(messages)
            if choice.finish_reason == "stop" and choice.message.content:
                return choice.message.content
        except APIStatusError:
            break  # The SDK has retried, if that could help.
        except Exception:
            time.sleep(2**attempt)
    sys.exit("The model is unavailable.")
