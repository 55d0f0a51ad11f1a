"""Keeps the virtual clocks of a run's processes together. `in_agent.virtual.peers` is their end."""

import math
import threading
from typing import Any

_ANSWER_SECONDS = 1.0


class Follower:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.asked = self.told = self.answered = 0
        """Rounds: the last that we began, that it heard of, and that it answered."""
        self.until = 0.0
        self.hurry = 0.0


class SharedClock:
    """Times are seconds skipped since the run began."""

    def __init__(self) -> None:
        self._skipped = 0.0
        self._followers: set[Follower] = set()
        self._leading: list[int] = []
        self._changed = threading.Condition()
        self._closed = False

    def join(self, pid: int) -> tuple[Follower, dict[str, Any]]:
        with self._changed:
            self._followers.add(follower := Follower(pid))
            return follower, {"clock": self._skipped}

    def follow(self, follower: Follower, until: float | None) -> dict[str, Any]:
        """Takes how far it will let the clock go, and waits for the next round."""
        with self._changed:
            follower.answered = follower.told
            follower.until = math.inf if until is None else until
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._closed or follower.asked > follower.told)
            follower.told, hurry, follower.hurry = follower.asked, follower.hurry, 0.0
            return {"clock": self._skipped, "hurry": hurry}

    def leave(self, follower: Follower) -> None:
        with self._changed:
            self._followers.discard(follower)
            self._changed.notify_all()

    def lead(self, pid: int, skipped: float) -> dict[str, Any]:
        """Brings the others up to `skipped`, and learns how much further they can all go."""

        def unanswered() -> list[Follower]:
            return [each for each in self._followers & {*rounds} if each.answered < rounds[each]]

        def have_answered() -> bool:
            # A process with one thread cannot answer while it leads.
            return self._closed or all(each.pid in self._leading for each in unanswered())

        with self._changed:
            self._skipped = max(self._skipped, skipped)
            rounds = {each: each.asked + 1 for each in self._followers if each.pid != pid}
            for each in rounds:
                each.asked += 1
            self._leading.append(pid)
            self._changed.notify_all()
            self._changed.wait_for(have_answered, _ANSWER_SECONDS)
            self._leading.remove(pid)
            heard = not unanswered()
            limits = [each.until for each in self._followers & {*rounds}] if heard else [0.0]
            until = min(limits, default=math.inf)
            return {"clock": self._skipped, "until": None if until == math.inf else until}

    def hurry(self, seconds: float) -> None:
        """Let the next `seconds` pass as a stall would."""
        with self._changed:
            for each in self._followers:
                each.asked, each.hurry = each.asked + 1, seconds
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
