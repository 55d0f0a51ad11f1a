"""Each shape's flawed agent is named, and its fixed twin passes."""

import shutil

import pytest

from tests.shapes.helpers import explore, findings, free_port, passed
from tests.support.environments import ROOT

STREAM_FAULTS = "stream_cut,stream_hang,auth_error"


@pytest.fixture(autouse=True)
def examples(world):
    shutil.copytree(ROOT / "examples/shapes", world.folder, dirs_exist_ok=True)


def under_uvicorn(app):
    port = free_port()
    return "--serve", f"uvicorn {app}:app --port {port}", "--", "python", "client.py", port


def through_a_test_client(app):
    return "--", "python", "in_process.py", app


@pytest.mark.parametrize("shape", [under_uvicorn, through_a_test_client])
def test_a_streaming_service(world, shape):
    flawed = explore(world, STREAM_FAULTS, *shape("app"))
    assert findings(flawed) == [("silent_wrong", "app.py:18"), ("crash", "app.py:22")]
    assert [call["kind"] for call in flawed["calls"]] == ["model", "model"]
    assert "afresh" not in flawed["said"]
    assert passed(explore(world, STREAM_FAULTS, *shape("fixed_app")))


def test_a_chat_whose_first_turn_is_the_wrong_one(world):
    turns = (world.folder / "turns.txt").read_text()
    flawed = explore(world, "output_truncated", "--", "python", "chat.py", input=turns)
    assert [(f["kind"], f["schedule"], f["also"]) for f in flawed["findings"]] == [
        ("silent_wrong", "0:output_truncated", [])
    ]
    assert passed(explore(world, "output_truncated", "--", "python", "fixed_chat.py", input=turns))
