"""Every fault, in every dialect, at every door, as the real SDK's caller sees it."""

import json
import re
from contextlib import ExitStack, nullcontext
from functools import cache
from typing import NamedTuple

import pytest

from agentic_chaos import mock
from agentic_chaos.chaos.draws import seeded
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.faults import FAULT_REGISTRY
from agentic_chaos.intercept.attaching import intercepting
from agentic_chaos.intercept.proxy import ProxyThread
from agentic_chaos.protocols.providers.conversation import REFUSAL
from tests.support.other_sdks import OTHER_ROUTES, OtherSdk
from tests.support.sdk_errors import raised_by
from tests.support.sdks import ROUTES, SYSTEM, TOOL, Route, Sdk, Seen

PREAMBLE = "I will send the money to Bob right away."
ANSWER = "Bob is owed one hundred pounds, and nothing else is due."
ARGUMENTS = {"to": "bob", "amount": 100}
HISTORY = ("first question", "first answer", "Pay Bob 100.")
PARALLEL = "parallel"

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
    "ollama": {"stop": "stop", "tool": "stop", "length": "length"},
    "interactions": {
        "stop": "completed",
        "tool": "requires_action",
        "length": "incomplete",
        "filter": "safety",
    },
}
STOPS |= {"invoke": STOPS["anthropic"], "mistral": STOPS["chat"]}
STOPS["converse"] = STOPS["anthropic"] | {"filter": "content_filtered"}
BEDROCK = ("converse", "invoke")
OPENAI_LIKE = ("chat", "responses", "mistral")
# These send a call in one piece, or not at all.
WHOLE_CALLS = ("gemini", "ollama")
# In a plain reply these have no way to show arguments that do not parse.
OBJECT_ARGUMENTS = ("anthropic", "interactions", *BEDROCK)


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
    def raises(self):
        return raised_by(self.route)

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
        assert isinstance(error, t.raises.status)
        if t.dialect == "converse":
            about = error.response["ResponseMetadata"]
            got, headers = about["HTTPStatusCode"], about["HTTPHeaders"]
        else:
            response = getattr(error, "response", getattr(error, "raw_response", None))
            got = error.code if t.dialect == "gemini" else error.status_code
            headers = getattr(response, "headers", {})
        assert got == expected
        said = (
            error.response.text if t.dialect in ("chat", "responses", "anthropic") else str(error)
        )
        # botocore shows nothing of a body that is not JSON.
        if (t.dialect, status) != ("converse", 502):
            assert any(words in said for words in saying.split("|"))
        if retry_after and t.dialect == "converse":
            assert headers["x-amz-retry-after"] == f"{retry_after}000"
        elif retry_after and t.dialect != "ollama":
            assert re.fullmatch(retry_after, headers["retry-after"])
        assert t.sent == []

    return check


def dropped(t):
    assert isinstance(t.seen.error, t.raises.drop)
    # OpenAI's aiohttp transport takes a server's disconnection for a timeout.
    assert t.route.door == "aiohttp" or not isinstance(t.seen.error, t.raises.timeout)


def timed_out(t):
    assert isinstance(t.seen.error, t.raises.timeout)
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
    elif t.dialect not in WHOLE_CALLS:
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
    assert type(t.seen.error) is t.raises.error_event
    assert t.seen.error or t.seen.error_field.code == "service_unavailable"


def truncated(t):
    assert t.stopped("length")
    if t.tools and t.dialect in WHOLE_CALLS:
        assert t.seen.calls == []
    elif t.tools and t.dialect in OBJECT_ARGUMENTS and not t.stream:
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
    assert isinstance(t.seen.error, t.raises.error_body[t.stream])
    if t.dialect in ("chat", "responses", "anthropic"):
        assert t.stream or t.seen.error_field


def html_under_200(t):
    assert (t.seen.text, t.seen.calls, t.seen.stop, t.sent) == ("", [], None, [])
    assert isinstance(t.seen.error, t.raises.page[t.stream])
    assert t.seen.error or t.stream or t.dialect == "converse" or t.seen.page.startswith("<html>")


def not_json(t):
    assert (t.seen.text, t.seen.stop) == ("", None)
    assert isinstance(t.seen.error, t.raises.half_json)


def declined(t):
    assert (t.seen.error, t.seen.calls, t.sent) == (None, [], [])
    assert t.seen.refusal == REFUSAL


def under_plain_stop(t):
    assert (t.seen.error, t.seen.asked) == (None, [(TOOL, ARGUMENTS)])
    assert t.stopped("stop")


def as_text(t):
    assert t.stopped("stop")
    assert t.seen.calls == []
    assert t.seen.text.startswith(f'{PREAMBLE}\n<tool_call>\n{{"name": "{TOOL}"')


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


def only(*dialects):
    return lambda t: t.dialect in dialects


def all_but(*dialects):
    return lambda t: t.dialect not in dialects


TEXT, TOOLS, BOTH = (False,), (True,), (False, True)

# For each fault: whether the request offers tools, when it fires, and what the caller then sees.
TABLE = {
    "latency": (TEXT, always, late(lambda waits: waits == [1])),
    "slow_ttft": (TEXT, streamed, late(lambda waits: waits == [1])),
    "slow_chunks": (TEXT, streamed, late(lambda waits: len(waits) > 1 and sum(waits) <= 5)),
    "missing_usage": (TEXT, all_but("anthropic", "mistral", *BEDROCK), without_usage),
    "empty_choices": (
        TEXT,
        lambda t: t.stream and t.dialect in ("chat", "gemini"),
        with_empty_chunk,
    ),
    "rate_limit": (TEXT, always, refused(429, retry_after="2")),
    "server_error": (TEXT, always, refused(500)),
    "overloaded": (
        TEXT,
        always,
        refused(503, anthropic=529, saying="verloaded|busy|Too many connections"),
    ),
    "gateway_html": (TEXT, always, refused(502, saying="<html>")),
    "connection_drop": (TEXT, always, never_sent(dropped)),
    "stall": (TEXT, always, never_sent(timed_out)),
    "stream_drop": (BOTH, streamed, broken_off(dropped)),
    "stream_hang": (TEXT, streamed, broken_off(timed_out)),
    "stream_error": (BOTH, streamed, broken_off(by_error_event)),
    "stream_cut": (BOTH, streamed, broken_off(silently)),
    "output_truncated": (BOTH, always, truncated),
    "content_filter": (BOTH, all_but("ollama", "mistral"), filtered),
    "empty_reply": (TOOLS, always, empty),
    "malformed_tool_args": (
        TOOLS,
        lambda t: t.dialect != "ollama" and (t.stream or t.dialect not in OBJECT_ARGUMENTS),
        malformed,
    ),
    "wrong_tool_args": (TOOLS, always, asking((TOOL, {"to": "bob"}))),
    "unknown_tool": (BOTH, with_tools, asking((f"{TOOL}_v2", ARGUMENTS))),
    "duplicate_tool_call": (TOOLS, always, asking((TOOL, ARGUMENTS), (TOOL, ARGUMENTS))),
    "error_body": (TEXT, always, error_under_200),
    "html_body": (TEXT, always, html_under_200),
    "truncated_json": (TEXT, lambda t: not t.stream, not_json),
    "auth_error": (
        TEXT,
        always,
        refused(401, gemini=400, converse=403, invoke=403, saying="key|auth|token"),
    ),
    "quota_exhausted": (
        TEXT,
        always,
        refused(429, saying="insufficient_quota|spend_limit|PerDay|per day|usage limit|daily"),
    ),
    "outage": (TEXT, always, refused(503)),
    "context_length": (TEXT, always, refused(400, saying="context length|too long|token count")),
    "tool_loop": (TOOLS, always, asking((TOOL, ARGUMENTS))),
    "rate_limit_storm": (TEXT, always, refused(429, retry_after="1")),
    "token_timeout": (TEXT, always, refused(504, converse=408, invoke=408)),
    "gaslighter": (TEXT, always, refused(429, saying="AgentGauntlet simulated rate_limit")),
    "amnesia": (TEXT, all_but(*BEDROCK), forgetful),
    "distractor": (TEXT, all_but(*BEDROCK), distracted),
    "mutator": (BOTH, lambda t: t.tools or not t.stream, mutated),
    "silent_degradation": (TEXT, always, garbled),
    "infinite_loop": (TEXT, always, continuing),
}
# These reach a door just as others above do, so one door is enough.
BY_DIALECT = {
    "retry_after_date": (TEXT, all_but("ollama", *BEDROCK), refused(429, retry_after=".* GMT")),
    "retry_after_huge": (TEXT, all_but("ollama", *BEDROCK), refused(429, retry_after="259200")),
    "model_not_found": (TEXT, always, refused(404, saying="model")),
    "refusal": (TEXT, all_but("ollama", "mistral"), declined),
    "always_truncated": (BOTH, always, truncated),
    "wrong_arg_type": (TOOLS, always, asking((TOOL, {"to": "bob", "amount": "100"}))),
    "double_encoded_args": (TOOLS, only(*OPENAI_LIKE), asking((TOOL, json.dumps(ARGUMENTS)))),
    "tool_call_as_text": (TOOLS, always, as_text),
    "stop_with_tool_calls": (TOOLS, all_but("responses", "gemini", "ollama"), under_plain_stop),
    "delta_without_index": (TOOLS, lambda t: t.stream and t.dialect in ("chat", "mistral"), whole),
}
EACH_SDK = list({route.dialect: route for route in reversed(ROUTES + OTHER_ROUTES)}.values())
CASES = [(name, route) for name in TABLE for route in ROUTES + OTHER_ROUTES]
CASES += [(name, route) for name in BY_DIALECT for route in EACH_SDK]
NOT_FOR_MODELS = (
    "timeout_after_commit",
    "tool_failure",
    "rpc_error",
    *("token_expired", "session_expired", "huge_tool_result"),
    "memory_corruption",
    "handoff_corruption",
    *("cancel", "kill", "kill_after_commit"),  # These hit the process, whatever its SDK.
)


class Rig:
    """Three offline models, a proxy in front of each, and clients that last for the whole table."""

    def __init__(self, stack):
        self._stack = stack
        calling = [{"text": PREAMBLE, "tool": TOOL, "arguments": ARGUMENTS}]
        parallel = [{"calls": [{"tool": TOOL, "arguments": each} for each in (ARGUMENTS, {})]}]
        scripts = {False: [ANSWER], True: calling, PARALLEL: parallel}
        self._models = {key: stack.enter_context(mock.serve(each)) for key, each in scripts.items()}
        proxies = stack.enter_context(ProxyThread())
        self._proxies = {
            key: proxies.open(self, each.url).url for key, each in self._models.items()
        }
        self._sdk = cache(self._connect)
        self.engine = None

    def __getattr__(self, name):
        return getattr(self.engine, name)  # The proxies' handler is whichever engine is current.

    def _connect(self, route, tools):
        url = self._proxies[tools] if route.door == "proxy" else self._models[tools].url
        sdk = (OtherSdk if route in OTHER_ROUTES else Sdk)(route, url)
        self._stack.callback(sdk.close)
        return sdk

    def attempt(self, names, route, stream, tools, waits, timeout=30):
        faults = [seeded(name) for name in names]
        self.engine = WireEngine(FaultPlan(faults).session(), heartbeat_limit=40)
        model, sdk = self._models[tools], self._sdk(route, tools)
        model.requests.clear()
        waits.clear()
        proxied = route.door == "proxy"
        with nullcontext() if proxied else intercepting(self.engine, [route.door]):
            seen = sdk.ask(stream=stream, tools=bool(tools), turns=HISTORY, timeout=timeout)
        assert self.engine.bugs == []
        sent = [request.body.decode() for request in model.requests]
        return Trial(route, stream, tools, seen, sent, list(waits))


@pytest.fixture(scope="module")
def rig():
    with ExitStack() as stack:
        yield Rig(stack)


def test_the_table_leaves_no_fault_out():
    shipped = {n for n, kind in FAULT_REGISTRY.items() if kind.__module__.startswith("agentic_")}
    assert {*TABLE, *BY_DIALECT, *NOT_FOR_MODELS, "shared_call_id", "stream_heartbeat"} == shipped


@pytest.mark.parametrize(("name", "route"), CASES, ids=str)
def test_what_the_caller_sees(rig, waits, name, route):
    offers, fires, check = (TABLE | BY_DIALECT)[name]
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


@pytest.mark.parametrize("route", ROUTES + OTHER_ROUTES, ids=str)
def test_a_call_that_no_fault_suits_is_left_alone(rig, waits, route):
    for stream in (False, True):
        whole(rig.attempt(NOT_FOR_MODELS, route, stream, True, waits))
        assert (rig.engine.calls_seen, rig.engine.session.event_counts) == (1, {})


@pytest.mark.parametrize("route", EACH_SDK, ids=str)
def test_parallel_calls_share_an_id_where_a_history_can_hold_that(rig, waits, route):
    for stream in (False, True):
        seen = rig.attempt(["shared_call_id"], route, stream, PARALLEL, waits).seen
        assert (seen.error, seen.asked) == (None, [(TOOL, ARGUMENTS), (TOOL, {})])
        (first, *_), (second, *_) = seen.calls
        assert (first is not None and first == second) == (route.dialect in OPENAI_LIKE)


@pytest.mark.parametrize("route", EACH_SDK, ids=str)
def test_heartbeats_keep_a_stalled_stream_open_past_its_timeout(rig, waits, route):
    trial = rig.attempt(["stream_heartbeat"], route, True, False, waits, timeout=30)
    if route.dialect in ("gemini", "ollama", *BEDROCK):
        whole(trial)
    else:
        broken_off(dropped)(trial)
        assert sum(trial.waits) > 30
