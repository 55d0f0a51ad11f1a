import pytest

import agentgauntlet
from agentic_chaos import mock
from tests.support.account_service import account_service


@pytest.fixture(autouse=True)
def _undone():
    yield
    agentgauntlet.shutdown()
    agentgauntlet.STATE.clear()


@pytest.fixture
def service():
    with account_service() as service:
        yield service


@pytest.fixture
def model():
    script = [{"tool": "transfer", "arguments": {"to": "bob", "amount": 100}}]
    with mock.serve(script) as model:
        yield model
