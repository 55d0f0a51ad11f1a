"""Asks one question in four threads at once, and prints the most common answer."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import plain
from apis import Turn

start = Barrier(4)


def sample(number):
    start.wait()
    return plain.patiently(plain.ask, [Turn("user", "Name a river in France.")], None).text


with ThreadPoolExecutor(4) as pool:
    ((answer, votes),) = Counter(pool.map(sample, range(4))).most_common(1)
print(f"{answer.upper()} ({votes} votes)")
