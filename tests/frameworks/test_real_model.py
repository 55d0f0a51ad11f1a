"""The stand-in and `--live` agree: on a real small model, and on the stock examples."""

import subprocess
import sys
from pathlib import Path

import pytest

import agentic_chaos
from agentic_chaos.export.schema import Exploration
from tests.frameworks.stage import perform
from tests.support.environments import environment
from tests.support.frameworks import PYTHON_LIBRARIES
from tests.zoo.habitat import AGENTS, PAYMENT, Specimen, habitat

pytestmark = pytest.mark.frameworks

WORKFLOW = f"""
import sys
sys.path.insert(0, {str(AGENTS)!r})
import common, plain
from apis import Turn

def ask(prompt):
    history = [Turn("user", prompt)]
    def attempt():
        try:
            return plain.ask(history, None).text
        except ValueError:
            history[1:] = [Turn("user", "That did not arrive. Please answer again.")]
            raise
    return plain.patiently(attempt)

def draft_and_pay():
    order = {PAYMENT} | {{"memo": ask("Write one short sentence about paying the rent.")}}
    key = common.key_of(order) if "flawed" in sys.argv else common.key_for(order)
    plain.request(common.BANK + "/transfer", order, key)

plain.patiently(draft_and_pay)
print(ask("Thank the tenant for the rent, in one sentence."))
"""


@pytest.fixture(scope="module")
def small_model():
    python = environment("small-model", "torch==2.13.0", "transformers", pip=True)
    server = [python, Path(__file__).with_name("small_model.py")]
    with subprocess.Popen(server, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        finally:
            process.kill()


def test_a_workflow_on_a_real_model_is_judged_with_no_live_call(small_model, tmp_path, monkeypatch):
    (tmp_path / "workflow.py").write_text(WORKFLOW)

    def search(*habits, **options):
        with habitat(Specimen(""), timeout=60) as ledger:
            monkeypatch.setenv("OPENAI_BASE_URL", small_model)
            command = [sys.executable, tmp_path / "workflow.py", *habits]
            found = agentic_chaos.explore(command, out=tmp_path, **options)
        assert ledger == [PAYMENT]
        return found

    sound, flawed = search(), search("flawed")
    live = search(live=True, faults="empty_reply", jobs=1)

    assert (sound.verdict, sound.findings, sound.live_calls) == ("passed", (), 0)
    assert ({each.kind for each in flawed.findings}, flawed.live_calls) == (
        {"duplicate_side_effect"},
        0,
    )
    assert (live.findings, live.live_calls) == ((), 2)


@pytest.mark.parametrize("framework", PYTHON_LIBRARIES, ids=lambda framework: framework.name)
def test_live_gives_the_same_findings(framework, tmp_path):
    def findings(*options):
        # With no rewording, this model never gives up by chance.
        perform(framework, tmp_path, "explore", *options)
        found = Exploration.model_validate_json(
            (tmp_path / ".agentic-chaos" / "explore.json").read_text()
        )
        judged = (trial for trial in found.results if trial.outcome != "inconclusive")
        # A run that exits 0 with its task undone is named by whether the model apologised.
        alike = {"unsignalled_failure": "silent_wrong"}
        return {t.schedule: {alike.get(f.kind, f.kind) for f in t.findings} for t in judged}

    default, live = findings(), findings("--live", "--recording", ".agentic-chaos/recording.jsonl")

    assert len(live) > 0.9 * len(default)
    assert {schedule: default.get(schedule) for schedule in live} == live
