"""Bug: it measures a reply without looking at why the reply stopped."""

import os

import plain

body = {"model": "m", "messages": [{"role": "user", "content": "Draft a rent reminder."}]}
reply = plain.patiently(plain.request, os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
print(len((reply["choices"][0]["message"]["content"] or "").split()), "words")
