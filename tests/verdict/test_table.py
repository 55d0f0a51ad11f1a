"""Each rule under "Was it right?" in docs/verdicts.md, on a stored trace."""

import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from agentic_chaos.verdict.baseline import Baseline
from agentic_chaos.verdict.trace import Trace
from tests.verdict.traces import verdict

TABLE = json.loads(Path(__file__).with_name("table.json").read_text())
TRACE = TypeAdapter(Trace)


@pytest.mark.parametrize("row", TABLE["rows"], ids=lambda row: row["row"])
def test_a_row(row):
    clean, trial = (TRACE.validate_python(each) for each in (TABLE["clean"], row["trace"]))

    assert verdict(trial, Baseline([clean]), gave_up="GIVE UP") == row["verdict"]
    assert TRACE.validate_json(TRACE.dump_json(trial)) == trial
