"""DeepEval and Pydantic Evals from PyPI, in one process, because they are slow to import."""

import json
import os
import subprocess
from pathlib import Path

from tests.support.environments import ROOT, environment

LIBRARIES = ("deepeval==4.3.1", "pydantic-evals==2.85.0")
QUIET = {
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "DEEPEVAL_UPDATE_WARNING_OPT_IN": "0",
    "DEEPEVAL_DISABLE_DOTENV": "1",
    "DEEPEVAL_DISABLE_LEGACY_KEYFILE": "1",
    "OTEL_SDK_DISABLED": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def test_metrics_and_evaluators_that_need_no_model(tmp_path):
    program = Path(__file__).with_name("with_real_libraries.py")
    done = subprocess.run(
        [environment("evals", *LIBRARIES), program, ROOT / "examples/chaos_evals_demo.py"],
        cwd=tmp_path,
        env={"PATH": os.defpath, "HOME": tmp_path, "PYTHONPATH": ROOT / "src", **QUIET},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    *shown, result = filter(None, done.stdout.splitlines())
    assert shown == ["deepeval: 0.0", "pydantic_evals: 1.0"]
    scores = json.loads(result)
    refusal, score = scores.pop("emptied")
    assert ("'actual_output' cannot be empty" in refusal, score) == (True, 0.0)
    assert scores == {
        "ExactMatchMetric": [0.0, 0.0],
        "PatternMatchMetric": [1.0, 1.0],
        "Inspecting": [1.0, 1.0],
        "EqualsExpected": [0.0, 0.0],
        "Contains": [1.0, 1.0],
        "Length": [0.5, 0.5],
        "reached": [],
    }
