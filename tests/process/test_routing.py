import pytest

from agentic_chaos.process.routing import plan_routes
from agentic_chaos.support.errors import UsageError
from tests.support.launching import Scripted, agent_in, launch
from tests.support.raw_server import RawServer

OPENAI, ANTHROPIC = "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"


@pytest.mark.parametrize(
    ("upstreams", "environment", "expected"),
    [
        (["https://api.openai.com"], {}, {OPENAI: "https://api.openai.com|/v1"}),
        (["https://API.anthropic.com/"], {}, {ANTHROPIC: "https://api.anthropic.com|"}),
        (["http://gateway:1"], {}, {OPENAI: "http://gateway:1|/v1"}),
        (["http://gateway:1/api/v3"], {}, {OPENAI: "http://gateway:1|/api/v3"}),
        (
            ["http://localhost:1"],
            {OPENAI: "http://127.0.0.1:1/x/v1", ANTHROPIC: "http://127.0.0.1:2"},
            {OPENAI: "http://localhost:1|/x/v1"},
        ),
        (
            ["http://gateway:1", "https://api.anthropic.com"],
            {},
            {OPENAI: "http://gateway:1|/v1", ANTHROPIC: "https://api.anthropic.com|"},
        ),
        (
            ["https://api.openai.com"],
            {"OPENAI_API_BASE": "https://api.openai.com/v2", "GEMINI_API_BASE": "http://other"},
            {OPENAI: "https://api.openai.com|/v1", "OPENAI_API_BASE": "https://api.openai.com|/v2"},
        ),
        (
            ["http://gateway:1"],
            {"OPENAI_API_BASE": "https://api.openai.com/v1"},
            {OPENAI: "http://gateway:1|/v1", "OPENAI_API_BASE": "http://gateway:1|/v1"},
        ),
        (
            ["https://api.openai.com", "http://gateway:1"],
            {"ANTHROPIC_API_URL": "http://gateway:1/a"},
            {OPENAI: "https://api.openai.com|/v1", "ANTHROPIC_API_URL": "http://gateway:1|/a"},
        ),
    ],
)
def test_only_the_variables_that_name_an_upstream_are_pointed_at_it(
    upstreams, environment, expected
):
    routes = plan_routes(upstreams, [], environment)
    assert {r.variable: f"{r.origin.lower()}|{r.rest}" for r in routes} == expected


def test_an_upstream_that_no_variable_could_lead_to_is_refused():
    with pytest.raises(UsageError, match="--upstream second"):
        plan_routes(["http://first", "http://second"], [], {})


def test_behind_an_upstream_calls_are_proxied_and_marks_still_arrive(tmp_path, monkeypatch):
    source = """
        import os, urllib.request
        from agentic_chaos.in_agent.link.client import mark
        mark(True, urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/real").read().decode())
    """
    monkeypatch.delenv(OPENAI, raising=False)
    handler = Scripted()
    with RawServer() as server:
        ending = launch(agent_in(tmp_path, source, upstreams=(server.url,)), handler)
    assert [request.url for request in handler.requests] == [f"{server.url}/v1/real"]
    assert (ending.marked, ending.hooked) == ((True, "real"), True)


def test_a_routed_call_counts_once_with_its_real_url_whichever_door_sees_it(tmp_path):
    source = """
        import os, subprocess, sys, time, urllib.request
        import httpx, requests
        url = os.environ["BANK_URL"]
        requests.get(url + "/limited"); time.sleep(300)
        print(requests.post(url + "/real", data="1").text, httpx.get(url + "/real").text)
        print(urllib.request.urlopen(url + "/real").read().decode())
        unhooked = "import sys, urllib.request as u; u.urlopen(sys.argv[1])"
        subprocess.run([sys.executable, "-I", "-c", unhooked, url + "/real"])
    """
    handler = Scripted()
    with RawServer() as server:
        (tmp_path / ".env").write_text(f"BANK_URL={server.url}/bank")
        agent = agent_in(tmp_path, source, routes=("BANK_URL",))
        ending = launch(agent, handler, virtual_time=True)
    assert ending.stdout.split() == ["real"] * 3
    paths = [request.url.removeprefix(server.url) for request in handler.requests]
    assert paths == ["/bank/limited", *["/bank/real"] * 4]
    assert len(server.requests) == 4
    assert not any(b"agentic-chaos" in request for request in server.requests)


def test_dotenv_is_expanded_as_the_agents_own_load_dotenv_would(tmp_path, monkeypatch, caplog):
    source = """
        import dotenv, os, urllib.request
        dotenv.load_dotenv(encoding="utf-8-sig")
        print(urllib.request.urlopen(os.environ["BANK_URL"] + "/real").read().decode())
    """
    lines = ["DESK=bank", "BANK=not-this", "BANK_URL=${BANK}/${DESK}/${UNSET:-v2}"]
    (tmp_path / ".env").write_bytes("\r\n".join([*lines, "?!"]).encode("utf-8-sig"))
    handler = Scripted()
    with RawServer() as server:
        monkeypatch.setenv("BANK", server.url)
        ending = launch(agent_in(tmp_path, source, routes=("BANK_URL",)), handler)
    assert [request.url for request in handler.requests] == [f"{server.url}/bank/v2/real"]
    assert (ending.stdout, caplog.records) == ("real\n", [])
