"""Prints its tokens and their cost. It pays for the replies that it throws away too."""

import plain

DOLLARS_PER_MILLION = {"prompt_tokens": 3, "completion_tokens": 15}
used = dict.fromkeys(DOLLARS_PER_MILLION, 0)


def send(url, body):
    completion = plain.request(url, body)
    for kind in used:
        used[kind] += (completion.get("usage") or {}).get(kind, 0)
    return completion


plain.converse(ask=lambda history: plain.ask(history, send=send))
cost = sum(used[kind] * price for kind, price in DOLLARS_PER_MILLION.items()) / 1e6
print("Tokens: {prompt_tokens} in, {completion_tokens} out".format(**used))
print(f"Cost: ${cost:.4f}")
