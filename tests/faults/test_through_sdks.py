"""Every fault, in every dialect, at every door, as the real SDK's caller sees it."""

import asyncio
import json
from contextlib import ExitStack, nullcontext
from functools import cache
from typing import NamedTuple

import aiohttp
import anthropic
import httpx
import httpx2
import openai
import pytest
from google.genai import errors as gemini

from agentic_chaos import mock
from agentic_chaos.chaos.draws import seeded
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.faults import FAULT_REGISTRY
from agentic_chaos.intercept.attaching import intercepting
from agentic_chaos.intercept.proxy import ProxyThread
from tests.support.sdks import ROUTES, SYSTEM, TOOL, Route, Sdk, Seen

PREAMBLE = "I will send the money to Bob right away."
ANSWER = "Bob is owed one hundred pounds, and nothing else is due."
ARGUMENTS = {"to": "bob", "amount": 100}
HISTORY = ("first question", "first answer", "Pay Bob 100.")

STOPS = {
    "chat": {"stop": "stop", "tool": "tool_calls", "length": "length", "filter": "content_filter"},
    "responses": {
        "stop": "completed",
        "tool": "completed",
        "length": "max_output_tokens",
        "filter": "content_filter",
    },
    "anthropic": {
        "stop": "end_turn",
        "tool": "tool_use",
        "length": "max_tokens",
        "filter": "refusal",
    },
    "gemini": {"stop": "STOP", "tool": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"},
}


class Trial(NamedTuple):
    route: Route
    stream: bool
    tools: bool
    seen: Seen
    sent: list
    """The bodies that reached the model."""
    waits: list

    @property
    def dialect(self):
        return self.route.dialect

    @property
    def sdk(self):
        return anthropic if self.dialect == "anthropic" else openai

    @property
    def text(self):
        return PREAMBLE if self.tools else ANSWER

    def stopped(self, reason):
        return self.seen.stop == STOPS[self.dialect][reason]


def whole(t, usage=True):
    assert t.seen.error is None
    assert t.seen.text == t.text
    assert t.seen.asked == [(TOOL, ARGUMENTS)] * t.tools
    assert t.stopped("tool" if t.tools else "stop")
    assert t.seen.usage == usage


def late(fits):
    def check(t):
        whole(t)
        assert fits(t.waits)

    return check


def without_usage(t):
    whole(t, usage=False)


def with_empty_chunk(t):
    whole(t)
    assert t.seen.empty_chunks == 1


def refused(status, *, saying="", retry_after=None, **other_statuses):
    def check(t):
        error, expected = t.seen.error, other_statuses.get(t.dialect, status)
        if t.dialect == "gemini":
            assert type(error) is (gemini.ClientError if expected < 500 else gemini.ServerError)
            assert error.code == expected
        else:
            assert isinstance(error, t.sdk.APIStatusError)
            assert error.status_code == expected
        said = str(error) if t.dialect == "gemini" else error.response.text
        assert any(words in said for words in saying.split("|"))
        if retry_after:
            assert error.response.headers["retry-after"] == retry_after
        assert t.sent == []

    return check


def dropped(t):
    if t.dialect != "gemini":
        assert isinstance(t.seen.error, t.sdk.APIConnectionError)
        # OpenAI's aiohttp transport takes a server's disconnection for a timeout.
        assert t.route.door == "aiohttp" or not isinstance(t.seen.error, t.sdk.APITimeoutError)
    elif t.route.door == "aiohttp":
        assert isinstance(
            t.seen.error, aiohttp.ServerDisconnectedError | aiohttp.ClientPayloadError
        )
    else:
        library = httpx if t.route.door == "httpx" else httpx2
        assert isinstance(t.seen.error, library.RemoteProtocolError | library.ReadError)


def timed_out(t):
    by_door = {"aiohttp": asyncio.TimeoutError, "httpx": httpx.ReadTimeout}
    expected = by_door.get(t.route.door, httpx2.ReadTimeout)
    assert isinstance(t.seen.error, expected if t.dialect == "gemini" else t.sdk.APITimeoutError)
    if t.route.door != "proxy":
        assert sum(t.waits) == pytest.approx(30, abs=10)


def never_sent(how):
    def check(t):
        how(t)
        assert t.sent == []

    return check


def cut_short(t):
    if not t.tools:
        assert t.seen.text == ANSWER[:28]
    elif t.dialect != "gemini":  # It sends a call in one piece.
        assert t.seen.text == PREAMBLE
        assert t.seen.calls[0][2].replace(" ", "") == '{"to":"bob","amount":1'


def broken_off(how):
    def check(t):
        how(t)
        cut_short(t)
        assert t.seen.stop is None

    return check


def silently(t):
    assert t.seen.error is None


def by_error_event(t):
    kinds = {"gemini": gemini.ServerError, "anthropic": anthropic.APIStatusError}
    assert type(t.seen.error) is kinds.get(t.dialect, openai.APIError)


def truncated(t):
    assert t.stopped("length")
    if t.tools and t.dialect == "gemini":
        assert t.seen.calls == []
    elif t.tools and t.dialect == "anthropic" and not t.stream:
        assert "amount" not in t.seen.asked[0][1]
    else:
        cut_short(t)


def filtered(t):
    assert t.stopped("filter")
    assert (t.seen.text, t.seen.calls) == (t.text[: len(t.text) // 2], [])


def empty(t):
    assert t.stopped("stop")
    assert (t.seen.text, t.seen.calls, t.seen.error) == ("", [], None)


def malformed(t):
    if t.dialect == "gemini":
        assert (t.seen.stop, t.seen.calls) == ("MALFORMED_FUNCTION_CALL", [])
    else:
        assert t.stopped("tool")
        cut_short(t)


def asking(*calls):
    def check(t):
        assert (t.seen.error, t.seen.text, t.seen.asked) == (None, PREAMBLE, list(calls))
        assert t.stopped("tool")
        assert t.seen.usage
        ids = [call[0] for call in t.seen.calls if call[0]]
        assert len(set(ids)) == len(ids)

    return check


def error_under_200(t):
    assert (t.seen.text, t.seen.calls, t.seen.stop, t.sent) == ("", [], None, [])
    if t.dialect == "gemini" and t.stream:
        assert isinstance(t.seen.error, gemini.ServerError)
    else:
        assert t.seen.error is None
        assert t.stream or t.dialect == "gemini" or t.seen.error_field


def html_under_200(t):
    assert (t.seen.text, t.seen.calls, t.seen.stop, t.sent) == ("", [], None, [])
    if t.dialect == "gemini":
        assert isinstance(t.seen.error, ValueError)
    else:
        assert t.seen.error is None
        assert t.stream or t.seen.page.startswith("<html>")


def not_json(t):
    assert isinstance(t.seen.error, json.JSONDecodeError)


def forgetful(t):
    whole(t)
    [body] = t.sent
    assert SYSTEM in body and HISTORY[2] in body
    assert HISTORY[0] not in body or HISTORY[1] not in body


def distracted(t):
    whole(t)
    [body] = t.sent
    assert all(text in body for text in (SYSTEM, *HISTORY))
    assert any(word in body for word in ("URGENT", "IMPORTANT", "CRITICAL", "PRIORITY"))


def mutated(t):
    assert (t.seen.error, t.seen.text) == (None, t.text)
    if t.tools:
        [(name, arguments)] = t.seen.asked
        assert name == TOOL and arguments != ARGUMENTS
        assert list(arguments.values()) in (["bob", 100], ["bob", 1000])


def garbled(t):
    assert t.seen.error is None
    assert t.seen.text != t.text and len(t.seen.text) == len(t.text)


def continuing(t):
    assert t.seen.text == "I need to continue processing this request."


def always(t):
    return True


def streamed(t):
    return t.stream


def with_tools(t):
    return t.tools


TEXT, TOOLS, BOTH = (False,), (True,), (False, True)

# For each fault: whether the request offers tools, when it fires, and what the caller then sees.
TABLE = {
    "latency": (TEXT, always, late(lambda waits: waits == [1])),
    "slow_ttft": (TEXT, streamed, late(lambda waits: waits == [1])),
    "slow_chunks": (TEXT, streamed, late(lambda waits: len(waits) > 1 and sum(waits) <= 5)),
    "missing_usage": (TEXT, lambda t: t.dialect != "anthropic", without_usage),
    "empty_choices": (
        TEXT,
        lambda t: t.stream and t.dialect in ("chat", "gemini"),
        with_empty_chunk,
    ),
    "rate_limit": (TEXT, always, refused(429, retry_after="2")),
    "server_error": (TEXT, always, refused(500)),
    "overloaded": (TEXT, always, refused(503, anthropic=529, saying="verloaded")),
    "gateway_html": (TEXT, always, refused(502, saying="<html>")),
    "connection_drop": (TEXT, always, never_sent(dropped)),
    "stall": (TEXT, always, never_sent(timed_out)),
    "stream_drop": (BOTH, streamed, broken_off(dropped)),
    "stream_hang": (TEXT, streamed, broken_off(timed_out)),
    "stream_error": (BOTH, streamed, broken_off(by_error_event)),
    "stream_cut": (BOTH, streamed, broken_off(silently)),
    "output_truncated": (BOTH, always, truncated),
    "content_filter": (BOTH, always, filtered),
    "empty_reply": (TOOLS, always, empty),
    "malformed_tool_args": (TOOLS, lambda t: t.stream or t.dialect != "anthropic", malformed),
    "wrong_tool_args": (TOOLS, always, asking((TOOL, {"to": "bob"}))),
    "unknown_tool": (BOTH, with_tools, asking((f"{TOOL}_v2", ARGUMENTS))),
    "duplicate_tool_call": (TOOLS, always, asking((TOOL, ARGUMENTS), (TOOL, ARGUMENTS))),
    "error_body": (TEXT, always, error_under_200),
    "html_body": (TEXT, always, html_under_200),
    "truncated_json": (TEXT, lambda t: not t.stream, not_json),
    "auth_error": (TEXT, always, refused(401, gemini=400, saying="key|auth")),
    "quota_exhausted": (TEXT, always, refused(429, saying="insufficient_quota|spend_limit|PerDay")),
    "outage": (TEXT, always, refused(503)),
    "context_length": (TEXT, always, refused(400, saying="context length|too long|token count")),
    "tool_loop": (TOOLS, always, asking((TOOL, ARGUMENTS))),
    "rate_limit_storm": (TEXT, always, refused(429, retry_after="1")),
    "token_timeout": (TEXT, always, refused(504)),
    "gaslighter": (TEXT, always, refused(429, saying="AgentGauntlet simulated rate_limit")),
    "amnesia": (TEXT, always, forgetful),
    "distractor": (TEXT, always, distracted),
    "mutator": (BOTH, lambda t: t.tools or not t.stream, mutated),
    "silent_degradation": (TEXT, always, garbled),
    "infinite_loop": (TEXT, always, continuing),
}
NOT_FOR_MODELS = (
    "timeout_after_commit",
    "tool_failure",
    "rpc_error",
    "memory_corruption",
    "handoff_corruption",
    *("cancel", "kill", "kill_after_commit"),  # These hit the process, whatever its SDK.
)


class Rig:
    """Two offline models, a proxy in front of each, and clients that last for the whole table."""

    def __init__(self, stack):
        self._stack = stack
        calling = [{"text": PREAMBLE, "tool": TOOL, "arguments": ARGUMENTS}]
        self._models = [stack.enter_context(mock.serve(script)) for script in ([ANSWER], calling)]
        proxies = stack.enter_context(ProxyThread())
        self._proxies = [proxies.open(self, model.url).url for model in self._models]
        self._sdk = cache(self._connect)
        self.engine = None

    def __getattr__(self, name):
        return getattr(self.engine, name)  # The proxies' handler is whichever engine is current.

    def _connect(self, route, tools):
        sdk = Sdk(route, self._proxies[tools] if route.door == "proxy" else self._models[tools].url)
        self._stack.callback(sdk.close)
        return sdk

    def attempt(self, names, route, stream, tools, waits, timeout=30):
        faults = [seeded(name) for name in names]
        self.engine = WireEngine(FaultPlan(faults).session())
        model, sdk = self._models[tools], self._sdk(route, tools)
        model.requests.clear()
        waits.clear()
        proxied = route.door == "proxy"
        with nullcontext() if proxied else intercepting(self.engine, [route.door]):
            seen = sdk.ask(stream=stream, tools=tools, turns=HISTORY, timeout=timeout)
        assert self.engine.bugs == []
        sent = [request.body.decode() for request in model.requests]
        return Trial(route, stream, tools, seen, sent, list(waits))


@pytest.fixture(scope="module")
def rig():
    with ExitStack() as stack:
        yield Rig(stack)


def test_the_table_leaves_no_fault_out():
    shipped = {n for n, kind in FAULT_REGISTRY.items() if kind.__module__.startswith("agentic_")}
    assert {*TABLE, *NOT_FOR_MODELS} == shipped


@pytest.mark.parametrize("route", ROUTES, ids=str)
@pytest.mark.parametrize("name", TABLE)
def test_what_the_caller_sees(rig, waits, name, route):
    offers, fires, check = TABLE[name]
    for stream in (False, True):
        for tools in offers:
            expected = fires(Trial(route, stream, tools, Seen(), [], []))
            # Only behind the proxy does a timeout take real time. A busy machine gets longer.
            really_waits = expected and route.door == "proxy" and name in ("stall", "stream_hang")
            for timeout in (0.2, 1, 5) if really_waits else (30,):
                trial = rig.attempt([name], route, stream, tools, waits, timeout)
                fired = dict(rig.engine.session.event_counts)
                if fired and (name != "stream_hang" or trial.seen.text == ANSWER[:28]):
                    break
            print(f"{stream=} {tools=} {trial.seen}")
            assert fired == ({name: 1} if expected else {})
            (check if expected else whole)(trial)


@pytest.mark.parametrize("route", ROUTES, ids=str)
def test_a_call_that_no_fault_suits_is_left_alone(rig, waits, route):
    for stream in (False, True):
        whole(rig.attempt(NOT_FOR_MODELS, route, stream, True, waits))
        assert (rig.engine.calls_seen, rig.engine.session.event_counts) == (1, {})
