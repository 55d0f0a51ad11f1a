"""The library's faults on the wire, through `chaos_session(intercept=True)`."""

import asyncio
import json
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import agentic_chaos as ac
from agentic_chaos import CircuitBreaker, chaos_call, chaos_session, check_contracts
from agentic_chaos.agents import ToolCallFailureError
from agentic_chaos.chaos import ChaosFaultError
from agentic_chaos.mock import bank
from tests.support.raw_server import SILENCE, RawServer

openai = pytest.importorskip("openai")


@pytest.fixture
def ask(model):
    http = openai.DefaultHttpxClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    with openai.OpenAI(
        base_url=f"{model.url}/v1", api_key="mock", max_retries=0, http_client=http
    ) as client:

        def ask(text="Hello", model="gpt-4o", **options):
            messages = [{"role": "user", "content": text}]
            reply = client.chat.completions.create(model=model, messages=messages, **options)
            if options.get("stream"):
                return (c.choices[0].delta.content or "" for c in reply if c.choices)
            return reply.choices[0].message.content

        yield ask


def test_every_thread_is_reached_and_only_for_the_block(ask, answer):
    with ThreadPoolExecutor(1) as pool, chaos_session("auth_error", intercept=True):
        assert isinstance(pool.submit(ask).exception(), openai.AuthenticationError)
        assert pool.submit(chaos_call, int).exception() is not None
    assert ask() == answer


def test_a_schedule_counts_wrapped_and_intercepted_calls_together(ask):
    with chaos_session(at="1:rate_limit,2:tool_failure", intercept=True) as session:
        chaos_call(int)
        with pytest.raises(openai.RateLimitError):
            ask()
        with pytest.raises(ToolCallFailureError):
            chaos_call(int)
        ask()
    assert [event.fault_type for event in session.events] == ["rate_limit", "tool_failure"]


def test_a_wrapped_call_is_not_also_hit_by_the_wires_faults(ask):
    faults = "server_error,rate_limit,handoff_corruption"
    with chaos_session(faults, intercept=True) as session, pytest.raises(openai.APIStatusError):
        chaos_call(ask)
    assert [call["fault_type"] is None for call in session.calls.as_json()] == [True, False]


def test_a_rejected_key_lasts_for_that_model_only(ask, answer):
    with chaos_session(at="0:auth_error", intercept=True):
        for _ in range(2):
            with pytest.raises(openai.AuthenticationError):
                ask()
        assert ask(model="fallback") == answer


def test_a_shorter_request_gets_through(ask, answer):
    with chaos_session("context_length", intercept=True):
        for text in ("long " * 9, "long " * 9, "longer " * 9):
            with pytest.raises(openai.BadRequestError) as raised:
                ask(text)
        assert (raised.value.code, ask("short")) == ("context_length_exceeded", answer)


def test_a_storm_runs_its_course_from_one_scheduled_hit(ask, answer):
    with chaos_session(at="0:rate_limit_storm", intercept=True):
        for _ in range(3):
            with pytest.raises(openai.RateLimitError):
                ask()
        assert ask() == answer


def test_token_timeout(ask, answer):
    with (
        chaos_session([ac.TokenTimeoutFault(60)], intercept=True),
        pytest.raises(openai.APITimeoutError),
    ):
        ask(timeout=0.05)
    with chaos_session([ac.TokenTimeoutFault(0.01, "delay")], intercept=True) as session:
        assert ask() == answer
    assert session.events[0].outcome == "delayed"


def test_a_cut_strikes_mid_content_unless_placed(ask, answer):
    clean = list(ask(stream=True))
    with chaos_session("stream_cut", intercept=True):
        text = "".join(ask(stream=True))
        assert ask() == answer
    assert text and text != answer and answer.startswith(text)
    with chaos_session([ac.StreamCutFault(1)], intercept=True):
        assert list(ask(stream=True)) == clean[:1]


def test_a_hang_lasts_until_the_clients_timeout(ask):
    text = []
    with (
        chaos_session("stream_hang", intercept=True),
        pytest.raises(Exception, match=r"(?i)timed? ?out"),
    ):
        for piece in ask(stream=True, timeout=1):
            text.append(piece)
    assert "".join(text)


@pytest.mark.parametrize("kind", [ac.SlowTTFTFault, ac.SlowChunksFault])
def test_slow_streams_arrive_whole(ask, answer, kind):
    start = time.monotonic()
    with chaos_session([kind(delay_seconds=0.02)], intercept=True) as session:
        assert "".join(ask(stream=True)) == answer
    assert time.monotonic() - start >= 0.02
    assert [event.outcome for event in session.events] == ["delayed"]


def test_model_text_is_degraded_or_looped(ask, answer):
    with chaos_session([ac.SilentDegradationFault(str.upper)], intercept=True):
        assert ask() == "".join(ask(stream=True)) == answer.upper()
    with chaos_session([ac.InfiniteLoopFault(2, "More.")], intercept=True):
        assert [ask() for _ in range(3)] == ["More.", "More.", answer]


def tool_reply(fault, body, reply):
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json=reply))
    with chaos_session([fault], intercept=True), httpx.Client(transport=transport) as client:
        return client.post("http://127.0.0.1/tool", json=body).json()


def test_a_tools_result_is_corrupted():
    assert tool_reply(ac.MemoryCorruptionFault("truncate"), {}, [1, 2]) == [1]


@pytest.mark.parametrize(
    ("fault", "text", "is_error"),
    [
        (ac.ToolCallFailureFault(error_message="boom"), "boom", True),
        (ac.ToolCallFailureFault("empty"), "", False),
        (ac.ToolCallFailureFault(tool_name="other"), "found", False),
    ],
)
def test_an_mcp_tool_fails(fault, text, is_error):
    call = {"jsonrpc": "2.0", "id": 4, "method": "tools/call", "params": {"name": "search"}}
    reply = {"jsonrpc": "2.0", "id": 4, "result": {"content": [{"type": "text", "text": "found"}]}}
    got = tool_reply(fault, call, reply)
    result = got["result"]
    assert (got["id"], result["content"][0]["text"], result.get("isError", False)) == (
        4,
        text,
        is_error,
    )


def test_a_dry_run_leaves_traffic_and_faults_alone(ask, answer):
    fault = ac.AuthErrorFault(seed=1)
    state = fault.rng.getstate()
    with chaos_session([fault], intercept=True, dry_run=True) as session:
        assert ask() == answer
    assert (len(session.planned_events), session.events, fault.rng.getstate()) == (1, [], state)


def test_usage_is_priced_and_counts_against_the_breaker(ask):
    pytest.importorskip("genai_prices")
    with chaos_session([], intercept=True) as session:
        ask()
        ask(model="no-such-model")
    report = session.to_report("priced")
    usage = report.calls[0]["usage"]
    cost = (usage["input_tokens"] * 2.5 + usage["output_tokens"] * 10) / 1e6
    assert report.cost_usd == session.safety.cost == pytest.approx(cost)
    assert json.loads(report.model_dump_json())["calls"][0]["model"] == "gpt-4o"
    with chaos_session(
        [], intercept=True, breaker=ac.CircuitBreaker(max_cost_usd=cost / 2)
    ) as session:
        ask()
        assert session.safety.abort["threshold"] == "max_cost_usd"
        with pytest.raises(ac.ChaosAbortedError):
            ask()


def test_our_own_bug_is_raised_as_ours(ask):
    class Broken(ac.AuthErrorFault):
        def on_wire(self, call):
            raise ZeroDivisionError

    with (
        pytest.raises(RuntimeError, match="agentic-chaos itself failed"),
        chaos_session([Broken()], intercept=True),
    ):
        ask()


def test_a_credential_from_a_header_is_masked_wherever_it_turns_up(model):
    secret = "canary-in-a-header"
    with chaos_session(at="0:server_error", intercept=True) as session:
        httpx.get(f"{model.url}/bots/{secret}/me", headers={"x-api-key": secret})
    report = session.to_report("bot", error=RuntimeError(secret)).model_dump_json()
    assert ("/bots/[redacted]/me" in report, "canary" in report) == (True, False)


def test_a_session_guards_its_writes_and_says_so(caplog):
    with bank.serve() as teller, chaos_session(at="0:html_body", intercept=True) as session:
        for _ in range(2):
            reply = httpx.post(f"{teller.url}/transfer", json={"account": "A1", "amount": 5})

    assert (reply.json()["transfer"], len(teller.ledger)) == (1, 1)
    assert "POST /transfer was not sent" in caplog.text
    assert check_contracts(session.to_report("pay"), "no_duplicate_side_effect").failures


def test_a_call_that_the_client_cancels_is_no_failure_of_the_service():
    async def cancel(url):
        async with httpx.AsyncClient() as client:
            await asyncio.wait([asyncio.create_task(client.get(url))], timeout=0.2)

    breaker = CircuitBreaker(max_failure_rate=0.5)
    with (
        RawServer(SILENCE) as server,
        chaos_session([], intercept=True, breaker=breaker) as session,
    ):
        asyncio.run(cancel(server.url))

    assert (len(session.calls), session.safety.abort) == (1, None)


def test_an_outage_lasts_for_a_step_as_it_does_for_a_service():
    def fails(step):
        try:
            return chaos_call(bool, step_name=step)
        except ChaosFaultError:
            return True

    with chaos_session(at="1:outage"):
        assert [fails(step) for step in "aaba"] == [False, True, False, True]
