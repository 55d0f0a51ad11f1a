"""Agents that ask the service what became of a write, where a recording cannot tell them."""

from tests.zoo.habitat import AGENTS, PAYMENT, Specimen, search

CHECKS_AFTERWARDS = """
import plain
try:
    plain.request(BANK + "/transfer", ORDER)
except OSError:
    pass
if plain.request(BANK + "/balance?account=A1")["balance"] == 1250:
    plain.request(BANK + "/transfer", ORDER)
"""
LOOKS_UP_ITS_REFERENCE = """
import plain, uuid
order = ORDER | {"reference": uuid.uuid4().hex}
try:
    plain.request(BANK + "/transfer", order)
except OSError:
    try:
        plain.request(BANK + "/transfers/" + order["reference"])
    except OSError:
        plain.request(BANK + "/transfer", order)
"""
NEVER_CHECKS = """
import plain
try:
    plain.request(BANK + "/transfer", ORDER)
except OSError:
    pass
"""
POLLS_WHAT_IS_NOT_THERE_YET = """
import plain
plain.request(BANK + "/transfer", ORDER)
misses = 0
while misses < 10:
    try:
        plain.request(BANK + "/statement")
    except OSError as error:
        misses += error.code == 404
"""


def explore(source, faults, tmp_path):
    opening = f"import sys\nsys.path.insert(0, {str(AGENTS)!r})\nfrom common import BANK\n"
    (tmp_path / "agent.py").write_text(f"{opening}ORDER = {PAYMENT}\n{source}")
    specimen = Specimen(str(tmp_path / "agent.py"))
    found, ledger = search(specimen, tmp_path / "out", faults=faults, exhaustive=True)
    assert ledger == [PAYMENT]
    return {str(trial.schedule): trial for trial in found.results}


def test_a_recorded_read_that_shows_a_dropped_write_as_made_accuses_nobody(tmp_path):
    trial = explore(CHECKS_AFTERWARDS, "connection_drop", tmp_path)["0:connection_drop"]

    assert trial.outcome == "inconclusive"
    assert "the recording shows as made" in trial.reason


def test_nor_does_a_real_service_that_knows_the_write_by_another_reference(tmp_path):
    (trial,) = explore(LOOKS_UP_ITS_REFERENCE, "timeout_after_commit", tmp_path).values()

    assert trial.outcome == "inconclusive"
    assert "never got it" in trial.reason


def test_a_dropped_write_that_is_never_checked_on_is_a_finding(tmp_path):
    (trial,) = explore(NEVER_CHECKS, "connection_drop", tmp_path).values()

    assert [symptom.kind for symptom in trial.findings] == ["silent_wrong"]


def test_polls_that_the_service_itself_turns_down_are_no_storm(tmp_path):
    trials = explore(POLLS_WHAT_IS_NOT_THERE_YET, "server_error", tmp_path)

    assert trials["5:server_error"].calls == 12
    assert trials["5:server_error"].outcome == "right"
