import pytest

from agentic_chaos import mock

ANSWER = "The capital of France is Paris, on the Seine."


@pytest.fixture(scope="module")
def _model():
    with mock.serve([ANSWER]) as server:
        yield server


@pytest.fixture
def model(_model):
    """The offline model, with no requests yet."""
    _model.requests.clear()
    return _model


@pytest.fixture
def answer():
    return ANSWER
