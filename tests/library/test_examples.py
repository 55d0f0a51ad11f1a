import json
import re
import runpy
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agentic_chaos import load_profile
from agentic_chaos.cli.main import app

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SNIPPETS = {
    f"{page}-{number}": code
    for page in ("library", "safety", "judges", "drift")
    for number, code in enumerate(
        re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    )
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_the_docs_own_assertions_hold(name, tmp_path, monkeypatch):
    if "openai" in SNIPPETS[name]:
        pytest.importorskip("openai")
    monkeypatch.chdir(tmp_path)
    exec(SNIPPETS[name], {})


def test_the_streaming_demo(capsys):
    runpy.run_path(str(EXAMPLES / "chaos_streaming_demo.py"), run_name="__main__")
    assert capsys.readouterr().out == "Whole: Hello world!\nCut short: Hello world\n"


def test_the_streaming_demo_under_its_profile(tmp_path):
    script, profiles = EXAMPLES / "chaos_streaming_demo.py", EXAMPLES / "chaos.toml"
    options = [
        "--profile",
        "streaming-demo",
        "--profile-file",
        profiles,
        "--save",
        tmp_path / "r.json",
    ]
    result = CliRunner().invoke(app, ["chaos", "run", *map(str, [script, *options])])
    assert (result.exit_code, "Cut short: Hello world" in result.output) == (0, True)
    [event] = json.loads((tmp_path / "r.json").read_text())["chaos_events"]
    assert event["fault_type"] == "stream_cut"
    assert len(load_profile("production-like", profiles)) == 2


def test_the_provider_demo(capsys):
    pytest.importorskip("openai")
    runpy.run_path(str(EXAMPLES / "chaos_provider_patching_demo.py"), run_name="__main__")
    cut, limited, restored = capsys.readouterr().out.splitlines()
    assert cut.startswith("stream_cut: The") and "Paris" not in cut
    assert limited == "rate_limit_storm: rate limited, retry after 3 s"
    assert restored == "restored: The capital of France is Paris."
