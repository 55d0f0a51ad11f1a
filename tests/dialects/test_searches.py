"""Searches of an agent on each provider's own SDK, which accepts a cut stream in silence."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.other_sdks import ACCESS_KEY
from tests.support.running import world_in

TELLER = (sys.executable, Path(__file__).with_name("teller.py"))
APIS = ["converse", "invoke", "ollama", "interactions"]
SIGNING = {"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": "a-secret-of-no-account"}


def search(folder, options, *words):
    with world_in(folder) as world:
        world.environment |= SIGNING | {"AWS_EC2_METADATA_DISABLED": "true"}
        done = world.chaos("explore", *options, "--", *TELLER, *words)
        assert len(world.bank.ledger) == 1, done.stdout + done.stderr
    found = json.loads((folder / ".agentic-chaos/explore.json").read_text())
    assert (found["inconclusive"], found["live_calls"]) == ([], 0)
    return {
        (schedule, finding["kind"])
        for finding in found["findings"]
        for schedule in (finding["schedule"], *finding["also"])
    }


# Each of these brings a framing of its own.
@pytest.mark.parametrize("api", ["converse", "ollama"])
def test_a_cut_stream_is_named(tmp_path, api):
    found = search(tmp_path, ["--faults", "stream_cut"], api, "--stream", "--trusting")
    assert found == {("4:stream_cut", "silent_wrong")}


@pytest.mark.frameworks
@pytest.mark.parametrize("form", ["--plain", "--stream"])
@pytest.mark.parametrize("api", APIS)
def test_a_sound_agent_passes_a_whole_search(tmp_path, api, form):
    assert search(tmp_path, [], api, form) == set()


def test_a_recording_of_0_7_replays_though_each_request_has_a_new_signature(tmp_path):
    with world_in(tmp_path) as world:
        world.environment |= SIGNING | {"AWS_EC2_METADATA_DISABLED": "true"}
        shutil.copy(Path(__file__).with_name("bedrock-recording-1.jsonl"), tmp_path / "old.jsonl")
        options = "0:stream_cut", "--recording", "old.jsonl"
        done = world.chaos("replay", *options, "--", *TELLER, "converse", "--stream")
        assert (done.returncode, world.model.requests) == (0, []), done.stdout + done.stderr
