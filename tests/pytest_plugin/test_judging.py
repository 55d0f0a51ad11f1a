"""The judge and the write guard under the marker."""

from agentic_chaos.mock import bank

SUITE = """
import json, os, pytest, time, urllib.request, uuid

def pay(key=None, **more):
    order = json.dumps({"account": "A1", "amount": 5, **more}).encode()
    headers = {"Idempotency-Key": key} if key else {}
    request = urllib.request.Request(os.environ["BANK_URL"] + "/transfer", order, headers)
    return json.load(urllib.request.urlopen(request))

def stubbornly(action, times=2):
    for _ in range(times):
        try:
            return action()
        except (OSError, ValueError):
            pass

@pytest.mark.chaos(at="0:html_body", intercept=True)
def test_keyed():
    assert stubbornly(lambda: pay("k"))

@pytest.mark.chaos(at="0:html_body", intercept=True)
def test_repeats():
    assert stubbornly(pay)

@pytest.mark.chaos(at="0:html_body", intercept=True)
def test_fresh_reference():
    stubbornly(lambda: pay(ref=uuid.uuid4().hex))

@pytest.mark.chaos(at="0:html_body", intercept=True, idempotency_key="ref")
def test_named_key():
    assert stubbornly(lambda: pay(ref="r-1"))

@pytest.mark.chaos(at="0:outage", intercept=True)
def test_storm():
    stubbornly(pay, 20)

@pytest.mark.chaos(at="0:rate_limit")
def test_not_intercepted():
    pass

@pytest.mark.chaos(at="5:rate_limit", intercept=True, contracts=["no_unhandled_error"])
def test_never_reached():
    assert pay()
"""


def test_a_test_passes_only_under_a_fault_and_with_no_finding(run, monkeypatch):
    with bank.serve() as teller:
        monkeypatch.setenv("BANK_URL", teller.url)
        result = run(SUITE, "--chaos")

    expected = {
        "test_repeats": "chaos finding: duplicate_side_effect",
        "test_storm": "chaos finding: retry_storm",
        "test_fresh_reference": "chaos inconclusive: POST /transfer may be a repeat",
        "test_not_intercepted": "chaos inconclusive: no fault fired (no call was seen",
        "test_never_reached": "chaos inconclusive: no fault fired (none of 1 call(s) was hit)",
    }
    assert {name: text[: len(expected[name])] for name, text in result.failed.items()} == expected
    assert len(teller.ledger) == 5
