"""Ends the exchanges of replies that their clients dropped without closing.

The garbage collector can strike while its thread holds a handler's lock. So what it finds is
only noted, and is ended before the next call or when interception ends.
"""

import gc
from collections import deque
from contextlib import suppress
from threading import get_ident
from typing import Protocol


class Abandonable(Protocol):
    def abandon(self) -> None: ...


# Held here so that the collector never finalises an exchange along with its reply.
_open: set[Abandonable] = set()
_postponed: deque[Abandonable] = deque()
_collecting_thread: int | None = None

watch = _open.add
forget = _open.discard


def postpone(driver: Abandonable) -> bool:
    """Keep `driver` for later if the collector is what is running now."""
    if _collecting_thread != get_ident():
        return False
    _postponed.append(driver)
    return True


def end(driver: Abandonable) -> None:
    with suppress(Exception):  # the breaker's abort: no caller is left to hear it
        driver.abandon()


def end_all() -> None:
    while _postponed and _collecting_thread != get_ident():
        with suppress(IndexError):
            end(_postponed.popleft())


def follow_collector(following: bool) -> None:
    if _on_collection in gc.callbacks:
        gc.callbacks.remove(_on_collection)
    if following:
        gc.callbacks.append(_on_collection)
    else:
        _on_collection("stop", {})


def _on_collection(phase: str, _: dict[str, int]) -> None:
    global _collecting_thread
    _collecting_thread = get_ident() if phase == "start" else None
