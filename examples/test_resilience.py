"""Chaos tests that need no key and no network. Run: pytest examples/test_resilience.py --chaos"""

import json
import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from agentic_chaos import mock, wrap_tool
from agentic_chaos.agents import ToolCallFailureError

search = wrap_tool(lambda query: f"Results for {query}", tool_name="search")


def research(query):
    """Instrumented with a wrapper, and falls back when its tool fails."""
    try:
        return search(query)
    except ToolCallFailureError:
        return f"Notes on {query}"


def ask(base_url, question):
    """Has no wrapper, and tries once more after a server error."""
    body = {"model": "small", "messages": [{"role": "user", "content": question}]}
    headers = {"Content-Type": "application/json"}
    request = Request(f"{base_url}/v1/chat/completions", json.dumps(body).encode(), headers)
    try:
        reply = urlopen(request, timeout=30)
    except HTTPError as error:
        error.close()
        time.sleep(float(error.headers.get("Retry-After", 0)))
        reply = urlopen(request, timeout=30)
    with reply:
        return json.load(reply)["choices"][0]["message"]["content"]


@pytest.fixture
def model_url():
    with mock.serve() as server:
        yield server.url


@pytest.mark.chaos("tool_failure", must_recover=True)
def test_research_survives_a_broken_tool():
    assert "tides" in research("tides")


@pytest.mark.chaos(
    at="0:server_error", intercept=True, must_recover=True, contracts=["max_retries:1"]
)
def test_a_server_error_costs_one_retry(model_url):
    assert ask(model_url, "What's the weather?")
