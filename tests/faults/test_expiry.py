"""An expired token, as a client meets it in its own process and behind the proxy."""

from contextlib import contextmanager

import pytest
import requests

from agentic_chaos import chaos_session
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.intercept.proxy import ProxyThread
from agentic_chaos.protocols.json_data import json_response
from tests.support.loopback import serving

SCHEDULE = "1-2:token_expired"


@contextmanager
def in_process(url):
    with chaos_session(at=SCHEDULE, intercept=True):
        yield url


@contextmanager
def proxied(url):
    engine = WireEngine(FaultPlan.of(at=SCHEDULE).session(), evidence=False)
    with ProxyThread() as proxies:
        yield proxies.open(engine, url).url


@pytest.mark.parametrize("door", [in_process, proxied])
def test_only_a_fetched_token_expires_and_it_does_so_everywhere_until_it_is_issued_again(door):
    issuing = json_response(200, {"access_token": "fetched"})

    with serving(lambda request: issuing) as service, door(service.url) as url:

        def sign_in():
            requests.post(f"{url}/token", {"grant_type": "client_credentials"})

        def get(path, token="fetched"):
            return requests.get(url + path, headers={"Authorization": f"Bearer {token}"})

        sign_in()
        replies = [get("/a", "static"), get("/a"), get("/b"), get("/a", "static")]
        sign_in()
        replies.append(get("/a"))

    assert [reply.status_code for reply in replies] == [200, 401, 401, 200, 200]
    assert 'error="invalid_token"' in replies[1].headers["WWW-Authenticate"]
