"""A chat on stdin. It checks each reply, but not the summary that opens the conversation."""

import sys

from replies import ask, checked

history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    answer = checked(history) if history[1:] else ask(history).message.content
    history.append({"role": "assistant", "content": answer})
    print(answer)
