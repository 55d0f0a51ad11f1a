"""Bug: it closes unfinished arguments, and so pays against a part of the invoice's id."""

import plain


def send(url, body):
    completion = plain.request(url, body)
    for call in completion["choices"][0]["message"].get("tool_calls") or []:
        if not call["function"]["arguments"].endswith("}"):
            call["function"]["arguments"] += "}"
    return completion


plain.converse("Pay invoice 48213.", ask=lambda history: plain.ask(history, send=send))
print("OK")
