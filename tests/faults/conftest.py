import math

import pytest

from agentic_chaos.intercept import pacing


class Skipper(pacing.Pacer):
    """Notes each injected wait, and skips those that would end."""

    def __init__(self):
        self.waits = []

    def sleep(self, seconds):
        assert seconds < math.inf
        self.waits.append(seconds)

    async def asleep(self, seconds):
        if seconds == math.inf:
            await super().asleep(seconds)
        self.waits.append(seconds)


@pytest.fixture
def waits(monkeypatch):
    skipper = Skipper()
    monkeypatch.setattr(pacing, "current", skipper)
    return skipper.waits
