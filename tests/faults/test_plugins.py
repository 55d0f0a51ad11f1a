"""Users' own faults, installed as a package's entry points."""

import json
import os
import re
import subprocess
import sys

import pytest

from agentic_chaos.mock import bank
from tests.support.environments import ROOT
from tests.support.running import CHAOS

MANUAL = (ROOT / "docs/faults.md").read_text().partition("## Your own faults")[2]
EXAMPLE, DECLARATION = re.findall(r"```(?:python|toml)\n(.*?)```", MANUAL, re.DOTALL)
ENTRY = DECLARATION.splitlines()[1].replace('"', "")
READS = "import sys, urllib.request; print(urllib.request.urlopen(sys.argv[1], timeout=5).read())"


def install(folder, package, source, entry):
    (folder / "my_faults.py").write_text(source)
    info = folder / f"{package}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
    group = re.search('"(.*)"', DECLARATION)[1]
    (info / "entry_points.txt").write_text(f"[{group}]\n{entry}\n")


def chaos(folder, *arguments):
    env = os.environ | {"PYTHONPATH": str(folder), "no_proxy": "*"}
    command = [*CHAOS, *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.fixture
def agent():
    with bank.serve() as service:
        yield "--", sys.executable, "-c", READS, f"{service.url}/balance?account=A1"


def test_the_manuals_example_works_in_each_command(tmp_path, agent):
    install(tmp_path, "ours", EXAMPLE, ENTRY)

    listed = chaos(tmp_path, "faults")
    searched = chaos(tmp_path, "explore", "--faults", "Maintenance", *agent)
    replayed = chaos(tmp_path, "replay", "0:maintenance", *agent)
    ran = chaos(tmp_path, "run", "--at", "0:maintenance", *agent)

    assert re.search("maintenance +A tool is down for maintenance.", listed.stdout)
    (finding,) = json.loads((tmp_path / ".agentic-chaos/explore.json").read_text())["findings"]
    assert (finding["kind"], finding["schedule"]) == ("crash", "0:maintenance")
    assert [done.returncode for done in (searched, replayed, ran)] == [1, 1, 1]
    assert "503" in replayed.stderr and "503" in ran.stderr


@pytest.mark.parametrize(
    ("source", "entry", "cause"),
    [
        ("import no_such_module", ENTRY, "No module named 'no_such_module'"),
        ("raise SystemExit(0)", ENTRY, "SystemExit"),
        ("Maintenance = 3", ENTRY, "not a subclass of BaseFault"),
        (EXAMPLE.replace('"transient"', '"odd"'), ENTRY, "category is not one of"),
        (EXAMPLE + "    def __init__(self, hours): ...", ENTRY, "'hours'"),
        (EXAMPLE, "other = my_faults:Maintenance", "should have 'other'"),
        (EXAMPLE, "Rate-Limit = my_faults:Maintenance", "a built-in fault"),
    ],
)
def test_a_broken_plugin_is_named_with_its_cause(tmp_path, source, entry, cause):
    install(tmp_path, "ours", source, entry)

    done = chaos(tmp_path, "faults")

    assert done.returncode == 2
    assert cause in done.stderr and "package ours" in done.stderr
    assert "Traceback" not in done.stderr


def test_two_packages_cannot_share_a_name(tmp_path, agent):
    install(tmp_path, "ours", EXAMPLE, ENTRY)
    install(tmp_path, "theirs", EXAMPLE, ENTRY)

    done = chaos(tmp_path, "explore", *agent)

    assert done.returncode == 2
    assert "package ours" in done.stderr and "package theirs" in done.stderr
    assert not (tmp_path / ".agentic-chaos").exists()


def test_a_plugin_that_raises_is_not_blamed_on_the_agent(tmp_path, agent):
    install(tmp_path, "ours", EXAMPLE.replace("call.kind", "call.knid"), ENTRY)

    searched = chaos(tmp_path, "explore", *agent)
    ran = chaos(tmp_path, "run", "--at", "0:maintenance", *agent)

    assert (searched.returncode, ran.returncode) == (2, 3)
    assert "The fault maintenance of my_faults failed: AttributeError" in searched.stderr
    assert "Traceback" not in searched.stderr
    assert "not your agent" in ran.stderr and "my_faults.py" in ran.stderr
