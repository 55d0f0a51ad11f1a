import socket

import pytest

from agentic_chaos.intercept import pacing
from tests.support.doors import DOORS


@pytest.fixture(params=DOORS, ids=lambda door: door.name)
def door(request):
    return request.param


@pytest.fixture
def dead_url():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def waits(monkeypatch):
    """The injected waits, which take no time."""
    seen = []

    class Noting(pacing.Pacer):
        def sleep(self, seconds):
            seen.append(seconds)

        async def asleep(self, seconds):
            seen.append(seconds)

    monkeypatch.setattr(pacing, "current", Noting())
    return seen
