"""Turns to a second model when the first fails, and says which one decided."""

import plain
from apis import Turn


def decide(model):
    def send(url, body):
        return plain.request(url, body | {"model": model})

    question = [Turn("user", "Approve or reject: a taxi fare")]
    return model, plain.patiently(plain.ask, question, None, send).text == "approve"


try:
    model, approved = decide("large-4")
except SystemExit:
    model, approved = decide("small-3")
print({"approved": approved, "model": model})
