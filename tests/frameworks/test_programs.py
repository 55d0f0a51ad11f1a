"""A server and a chat from PyPI, each searched by one command, unchanged. See docs/recipes.md."""

import json
import shutil
import subprocess

import pytest

from tests.shapes.helpers import free_port
from tests.support.environments import ROOT, environment
from tests.support.frameworks import NO_TELEMETRY
from tests.support.running import CHAOS, world_in

pytestmark = pytest.mark.frameworks

QUIET = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}


def findings_of(folder, faults, *words, input=""):
    with world_in(folder) as world:
        variables = world.environment | NO_TELEMETRY | QUIET | {"LLM_USER_PATH": f"{folder}/llm"}
        command = [*CHAOS, "explore", "--faults", faults, *words]
        subprocess.run(command, cwd=folder, env=variables, input=input, text=True, timeout=900)
    result = json.loads((folder / ".agentic-chaos/explore.json").read_text())
    assert result["inconclusive"] == []
    return {each["kind"]: each["schedule"] for each in result["findings"]}


def test_langgraph_dev(tmp_path):
    pinned = "langgraph-cli[inmem]==0.4.40", "langgraph-api==0.16.7", "langchain-openai==1.8.11"
    python, port = environment("langgraph-dev", *pinned, "langchain"), str(free_port())
    shutil.copytree(ROOT / "examples/shapes/langgraph_server", tmp_path, dirs_exist_ok=True)
    serve = f"{python.parent}/langgraph dev --no-browser --no-reload --port {port}"
    faults = "stall,server_error,output_truncated"
    found = findings_of(tmp_path, faults, "--serve", serve, "--", python, "client.py", port)
    assert found == {"silent_wrong": "0:output_truncated", "hang": "0:stall"}


def test_llm_chat(tmp_path):
    chat = environment("llm", "llm==0.36").with_name("llm"), "chat", "-m", "gpt-4o-mini"
    turns = "Where is order 1042?\nAnd when will it arrive?\nexit\n"
    found = findings_of(tmp_path, "stall,stream_cut,stream_drop", "--", *chat, input=turns)
    assert found == {
        "silent_wrong": "0:stream_cut",
        "crash": "0:stream_drop",
        "slow_recovery": "0:stall",
    }
