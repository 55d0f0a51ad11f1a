"""Agents that print their own results, or nothing, are judged as well as those that quote."""

import pytest

from tests.zoo.catalogue import REPORTERS
from tests.zoo.habitat import assert_shows, search

SOUND = [name for name, reporter in REPORTERS.items() if not reporter.kind]
FLAWED = [name for name, reporter in REPORTERS.items() if reporter.kind]


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_reporter_passes(name, tmp_path):
    specimen, faults, *_ = REPORTERS[name]

    found, ledger = search(specimen, tmp_path, faults=faults)

    assert (found.findings, found.inconclusive, found.verdict) == ((), (), "passed")
    assert (found.exhausted, found.live_calls) == (True, 0)
    assert ledger == list(specimen.payments)


@pytest.mark.parametrize("name", FLAWED)
def test_a_flawed_reporter_gets_its_finding_and_no_other(name, tmp_path):
    specimen, faults, kind, planted = REPORTERS[name]

    found, ledger = search(specimen, tmp_path, faults=faults)

    assert {finding.kind for finding in found.findings} == {kind}
    assert all(finding.confirmed for finding in found.findings)
    assert_shows(found.findings, planted)
    assert ledger == list(specimen.payments)
