"""Which threads and tasks a fault has hit, so that their next sleeps are a backoff.

A hit also counts for those who handed out the work, since it is often they who retry.
"""

import threading
from collections.abc import Iterator
from weakref import WeakKeyDictionary, WeakSet, ref

from agentic_chaos.intercept.door import current_task

_parents: "WeakKeyDictionary[object, ref[object]]" = WeakKeyDictionary()
_hit: "WeakSet[object]" = WeakSet()


def current() -> object:
    return current_task() or threading.current_thread()


def adopt(lane: object, parent: object) -> None:
    """`lane` now works for `parent`."""
    _parents[lane] = ref(parent)
    _hit.discard(lane)


def mark_hit() -> None:
    _hit.update(_lineage())


def clear_hit() -> None:
    if _hit:
        for lane in _lineage():
            _hit.discard(lane)


def is_hit() -> bool:
    return bool(_hit) and current() in _hit


def _lineage() -> Iterator[object]:
    seen = set()
    lane = current()
    while lane is not None and lane not in seen:
        yield lane
        seen.add(lane)
        parent = _parents.get(lane)
        lane = parent and parent()
