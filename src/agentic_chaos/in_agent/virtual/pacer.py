"""The doors' view of virtual time."""

import os
import sys
from contextlib import AbstractContextManager, suppress

from agentic_chaos.in_agent import variables
from agentic_chaos.in_agent.link.client import Link
from agentic_chaos.in_agent.virtual import lanes, patches
from agentic_chaos.in_agent.virtual.clock import Clock
from agentic_chaos.in_agent.virtual.timeline import Waiter, timeline
from agentic_chaos.intercept import pacing
from agentic_chaos.intercept.on_import import when_imported


class VirtualPacer(pacing.Pacer):
    def sleep(self, seconds: float) -> None:
        with timeline.driving(seconds):
            timeline.park(Waiter(seconds))

    async def asleep(self, seconds: float) -> None:
        with timeline.driving(seconds):
            await super().asleep(seconds)

    def call_started(self) -> None:
        lanes.clear_hit()
        timeline.activity.note_call()

    def hit(self) -> None:
        lanes.mark_hit()

    def real_work(self) -> AbstractContextManager[None]:
        return timeline.activity.working()


def take_over(link: Link, patience: float, shared: bool) -> None:
    """From now on, faults drive the clock.

    A process that this one forks is on the real clock, unless the clock is `shared`.
    """

    def count(seconds: float) -> None:
        link.pool.skipped += seconds

    def begin() -> None:
        timeline.on_jump = count
        timeline.activity.patience = patience
        if shared and patches.active:
            from agentic_chaos.in_agent.virtual.peers import LinkedPeers

            with suppress(OSError):  # The run is over.
                timeline.peers = LinkedPeers(link.pool)
            follow_sockets()

    def hand_back(*_: object) -> None:
        patches.active = False
        pacing.current = pacing.Pacer()

    if patches.active:
        begin()
        pacing.current = VirtualPacer()
        link.on_virtual_time = lambda: patches.active and not _is_in_trio()
        os.register_at_fork(after_in_child=begin if shared else hand_back)
        # Their green threads wait where we cannot see, and our waits would block them all.
        when_imported("gevent.monkey", hand_back)
        when_imported("eventlet", hand_back)


def carry_on(link: Link, paused: float) -> None:
    """In a fork that takes its parent's place, `paused` seconds later. It notices no gap."""
    patches.active = True
    Clock.skipped -= paused
    take_over(link, float(os.environ[variables.PATIENCE]), shared=False)


def follow_sockets() -> None:
    if patches.active:
        from agentic_chaos.in_agent.virtual import sockets

        when_imported("socket", sockets.install)


def _is_in_trio() -> bool:
    """Trio waits where we cannot see, so the clock stands still for it."""
    with suppress(KeyError, RuntimeError):
        return bool(sys.modules["trio.lowlevel"].current_task())
    return False
