"""The doors' view of virtual time."""

import os
from contextlib import AbstractContextManager

from agentic_chaos.launch.inside.virtual import lanes, patches
from agentic_chaos.launch.inside.virtual.timeline import Wait, timeline
from agentic_chaos.launch.link_client import Link
from agentic_chaos.traffic import pacing


class VirtualPacer(pacing.Pacer):
    def sleep(self, seconds: float) -> None:
        with timeline.driving(seconds):
            timeline.park(Wait(seconds))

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


def take_over(link: Link) -> None:
    """From now on, faults drive the clock. A process that this one forks is on the real clock."""

    def count(seconds: float) -> None:
        link.skipped += seconds

    def hand_back() -> None:
        pacing.current = pacing.Pacer()
        link.jumps = False

    if patches.installed:
        timeline.on_jump = count
        pacing.current = VirtualPacer()
        link.jumps = True
        os.register_at_fork(after_in_child=hand_back)
