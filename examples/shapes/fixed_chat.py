"""The same chat, with every reply checked."""

import sys

from replies import checked

history = []
for line in sys.stdin:
    history.append({"role": "user", "content": line.strip()})
    answer = checked(history)
    history.append({"role": "assistant", "content": answer})
    print(answer)
