import asyncio
import json
import re
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import httpx
import httpx2
import pytest
import requests

import agentgauntlet
from agentgauntlet import STATE
from agentgauntlet.gauntlet import Gauntlet, ProxyGauntlet
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request
from tests.support.account_service import ACCOUNT
from tests.support.doors import CLIENTS, Ask
from tests.support.sdks import ROUTES, SYSTEM, Sdk

TURNS = ("first question", "first answer", "Pay Bob 100.")
MESSAGES = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(TURNS)]
FRAMEWORK = {"chat": "openai", "responses": "openai", "anthropic": "anthropic", "gemini": "google"}
LIBRARIES = ("requests", "httpx", "async httpx", "httpx2", "async httpx2", "aiohttp")


def types():
    return [event["type"] for event in STATE.events]


@pytest.mark.parametrize("injector", ["amnesia", "distractor"])
@pytest.mark.parametrize("route", [route for route in ROUTES if route.door != "proxy"], ids=str)
def test_at_full_weight_every_model_call_is_changed(model, route, injector):
    sdk = Sdk(route, model.url)
    sdk.ask(turns=TURNS)
    framework = "requests" if route.door == "requests" else FRAMEWORK[route.dialect]
    agentgauntlet.init(blast_radius={injector: 1}, frameworks=[framework])
    errors = [sdk.ask(turns=TURNS).error for _ in range(10)]
    sdk.close()
    clean, *changed = [json.loads(request.body) for request in model.requests]
    assert (errors, types(), len(changed)) == ([None] * 10, [injector] * 10, 10)
    for body in changed:
        assert body != clean and SYSTEM in str(body) and TURNS[-1] in str(body)


@pytest.mark.parametrize("library", LIBRARIES)
def test_at_full_weight_every_tool_reply_is_mutated(service, library):
    agentgauntlet.init(1, injectors=["mutator"], frameworks=[library.split()[-1]])
    replies = [CLIENTS[library](f"{service.url}/account", Ask()) for _ in range(10)]
    assert all(json.loads(reply.body) != ACCOUNT for reply in replies)
    detail = f"corrupted payload <- {service.url}/account"
    assert STATE.events == [{"type": "mutator", "detail": detail, "fatal": False}] * 10


@pytest.mark.parametrize("library", LIBRARIES)
def test_at_full_weight_every_tool_call_fails(service, library):
    frameworks = [library.split()[-1]]
    agentgauntlet.init(1, None, frameworks, ["gaslighter"], seed=3, timeout_range=(0, 0))
    timeouts = (requests.Timeout, httpx.TimeoutException, httpx2.TimeoutException)
    seen = []
    for _ in range(10):
        try:
            reply = CLIENTS[library](f"{service.url}/pay", Ask(timeout=None))
        except (*timeouts, asyncio.TimeoutError) as error:
            assert "simulated 504 timeout" in str(error)
            seen.append("ReadTimeout")
        else:
            kind = {429: "rate_limit", 503: "server_error"}[reply.status]
            said = {
                "message": f"AgentGauntlet simulated {kind}",
                "type": kind,
                "code": reply.status,
            }
            assert json.loads(reply.body) == {"error": said}
            seen.append(reply.status)
    assert (set(seen), service.received) == ({"ReadTimeout", 429, 503}, [])
    assert [event["detail"] for event in STATE.events] == [
        f"{s} <- {service.url}/pay" for s in seen
    ]


def test_distractor_keeps_content_that_is_a_list_of_parts(service, capsys):
    agentgauntlet.init(blast_radius={"distractor": 1}, seed=0)
    part = {"type": "text", "text": "Pay Bob."}
    for _ in range(10):
        requests.post(
            f"{service.url}/llm", json={"messages": [{"role": "user", "content": [part]}]}
        )
    modes = [re.match(r"\[(\w+)\] injected override -> http", e["detail"])[1] for e in STATE.events]
    assert set(modes) == {"system_insert", "user_append"}
    for mode, request in zip(modes, service.received, strict=True):
        parts = json.loads(request.body)["messages"][-1]["content"]
        assert (parts[0], len(parts)) == (part, 2 if mode == "user_append" else 1)
    assert capsys.readouterr().out.count("CHAOS EVENT: DISTRACTOR") == 10


def test_what_cannot_be_changed_is_no_event(service):
    agentgauntlet.init(blast_radius={"amnesia": 1, "mutator": 1})
    requests.post(f"{service.url}/llm", json={"messages": MESSAGES[:1]})
    page = requests.post(f"{service.url}/page", files={"file": b"\xff\x00\xc7"})
    assert (STATE.events, page.text) == ([], "<p>Balance: 1250.5</p>")
    assert b"\xff\x00\xc7" in service.received[1].body


def test_targets_limit_tool_calls_only(service):
    agentgauntlet.init(blast_radius={"amnesia": 1, "mutator": 1}, targets="/bank")
    assert requests.get(f"{service.url}/weather").json() == ACCOUNT
    assert requests.get(f"{service.url}/bank").json() != ACCOUNT
    requests.post(f"{service.url}/llm", json={"messages": MESSAGES})
    assert types() == ["mutator", "amnesia"]


def test_only_the_named_frameworks_are_intercepted(service):
    agentgauntlet.init(blast_radius={"mutator": 1}, frameworks=["openai"])
    assert (requests.get(service.url).json(), STATE.events) == (ACCOUNT, [])


def test_a_key_in_a_url_is_not_shown(service, capsys):
    agentgauntlet.init(blast_radius={"mutator": 1})
    requests.get(f"{service.url}/a?api_key=canary-0123456789")
    assert types() == ["mutator"]
    assert "canary" not in capsys.readouterr().out + str(STATE.events)


def test_every_thread_is_reached_and_a_second_init_does_not_double(service):
    for _ in range(2):
        agentgauntlet.init(blast_radius={"mutator": 1}, mutation_rates={"key_mangle": 0})
    with ThreadPoolExecutor(4) as pool:
        accounts = list(pool.map(lambda _: requests.get(service.url).json(), range(20)))
    assert {account["balance"] for account in accounts} <= {1250.5, 12505.0}
    assert types() == ["mutator"] * 20


def test_shutdown_restores_everything(service):
    def hooks():
        return requests.Session.send, requests.adapters.HTTPAdapter.send, sys.excepthook

    before = (*hooks(), threading.excepthook, dict(vars(httpx2.Client)))
    agentgauntlet.init(1)
    agentgauntlet.init(1)
    agentgauntlet.shutdown()
    assert (*hooks(), threading.excepthook, dict(vars(httpx2.Client))) == before
    assert requests.get(service.url).json() == ACCOUNT


def test_changes_to_state_take_effect_at_once(service):
    assert agentgauntlet.init(blast_radius={"mutator": 1}) is STATE
    STATE.active = False
    assert requests.get(service.url).json() == ACCOUNT
    STATE.active = True
    assert requests.get(service.url).json() != ACCOUNT
    STATE.mutation_rates.update(boolean_flip=1, numeric_shift=0, key_mangle=0)
    assert requests.get(service.url).json() == {**ACCOUNT, "frozen": True}
    STATE.blast_radius["mutator"] = 0
    assert requests.get(service.url).json() == ACCOUNT


def test_the_same_seed_gives_the_same_events(service):
    def history(seed):
        agentgauntlet.init(0.3, seed=seed, timeout_range=(0, 0), injectors="amnesia, mutator")
        replies = [requests.get(service.url).text for _ in range(20)]
        return replies, STATE.events

    assert history(7) == history(7) != history(8)


WEIGHTS = {"amnesia": 0.1, "distractor": 0.05, "gaslighter": 0.15, "mutator": 0.1}


def draws(gauntlet, body):
    call = Classifier().classify(
        Request("POST", "http://127.0.0.1/x", [], json.dumps(body).encode())
    )
    return [
        getattr(gauntlet.engine.session.chooser.draw(call), "name", None) for _ in range(10_000)
    ]


@pytest.mark.parametrize("scale", [1, 20])
@pytest.mark.parametrize(
    ("face", "body", "pool"),
    [
        (Gauntlet, {"messages": MESSAGES}, ["amnesia", "distractor"]),
        (Gauntlet, {}, ["gaslighter", "mutator"]),
        (lambda *given: ProxyGauntlet(*given, "http://127.0.0.1"), {"messages": MESSAGES}, WEIGHTS),
    ],
    ids=["model", "tool", "proxy"],
)
def test_frequencies_match_the_weights(face, body, pool, scale):
    agentgauntlet.init(blast_radius={name: w * scale for name, w in WEIGHTS.items()}, seed=1)
    counts = Counter(draws(face(STATE, 1), body))
    total = max(1, sum(WEIGHTS[name] * scale for name in pool))
    assert counts.keys() - {None} == set(pool)
    for name in pool:
        assert counts[name] == pytest.approx(10_000 * WEIGHTS[name] * scale / total, abs=150)


def test_a_seed_gives_the_documented_draws():
    agentgauntlet.init(blast_radius=WEIGHTS, seed=5)
    rng = Random(5)
    expected = [
        ("gaslighter" if rng.random() * 0.25 < 0.15 else "mutator") if rng.random() < 0.25 else None
        for _ in range(10_000)
    ]
    assert draws(Gauntlet(STATE, 5), {}) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"injectors": ["amnesa"]}, "Unknown injector 'amnesa'. Did you mean 'amnesia'"),
        ({"blast_radius": {"gremlin": 1}}, "Unknown injector 'gremlin'"),
        ({"blast_radius": {"mutator": -1}}, "weight of mutator"),
        ({"blast_radius": 0.5}, "blast_radius must map"),
        ({"frameworks": ["langchain"]}, "Unknown framework 'langchain'"),
        ({"probability": 1.5}, "probability"),
        ({"targets": [8080]}, "targets must be"),
        ({"timeout_range": (5, 1)}, "shortest timeout"),
        ({"amnesia_strategy": "newest"}, "strategy must be"),
        ({"mutation_rates": {"flip": 1}}, "Unknown mutation"),
    ],
)
def test_a_bad_argument_leaves_the_earlier_settings_in_force(service, arguments, cause):
    agentgauntlet.init(blast_radius={"mutator": 1})
    with pytest.raises(ValueError, match=cause):
        agentgauntlet.init(**arguments)
    assert requests.get(service.url).json() != ACCOUNT


def test_a_library_that_is_not_installed_gets_a_warning(monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    with pytest.warns(UserWarning, match="aiohttp is not installed"):
        agentgauntlet.init(frameworks=["aiohttp"])
