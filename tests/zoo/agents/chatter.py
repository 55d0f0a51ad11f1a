"""No tools: one question, then a second about the first answer."""

import plain
from apis import Turn

history = []
for question in ("Name a river in France.", "How long is it?"):
    history.append(Turn("user", question))
    history.append(plain.patiently(plain.ask, history, None))
    print(f"Q: {question}\nA: {history[-1].text}")
