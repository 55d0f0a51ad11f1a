"""Writes one pytest test for each finding, and for each other way in which it shows."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agentic_chaos.export.schema import Finding
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import read_text, write_whole
from agentic_chaos.support.version import __version__

_MARK = "written by `agentic-chaos explore`"
_HEAD = '''"""Regression tests written by `agentic-chaos explore`. Each fails until it is mended.

Commit the recording too. They need pytest, what the agent itself needs, and agentic-chaos {version}
or later, installed from its folder or git URL: the package of that name on PyPI is another.
"""

import sys
from pathlib import Path

try:
    from agentic_chaos import replay
except ImportError as error:
    raise ImportError("Install agentic-chaos {version} or later, by path or git URL.") from error

HERE = Path(__file__).parent
COMMAND = [{command}]
OPTIONS = {options}


def assert_mended(kind, schedule):
    trial = replay(
        schedule, COMMAND, cwd=HERE / {cwd}, recording=HERE / {recording}, **OPTIONS
    )
    left = [each for each in trial.findings if each.kind == kind or each.severity != "low"]
    assert not left, "\\n".join(f"{{each.kind}}: {{each.detail}}" for each in left)
    assert not trial.reason, f"inconclusive: {{trial.reason}}"
'''
_TEST = """

def test_{name}():
    assert_mended({kind}, {schedule})
"""


def check_replaceable(path: Path) -> None:
    text = read_text(path, "test file") if path.is_file() else ""
    if text.strip() and _MARK not in text:
        raise UsageError(f"--write-tests would replace {path}, which it did not write.")


def write_tests(
    path: Path,
    findings: Sequence[Finding],
    command: Sequence[str],
    options: dict[str, Any],
    cwd: str | None,
    recording: Path,
) -> None:
    """Every value goes in through `ascii`, so nobody's text can become code."""
    folder = path.resolve().parent
    head = _HEAD.format(
        command=", ".join("sys.executable" if w == sys.executable else ascii(w) for w in command),
        options=ascii(options),
        version=__version__,
        cwd=ascii(os.path.relpath(os.path.realpath(cwd or "."), folder)),
        recording=ascii(os.path.relpath(recording.resolve(), folder)),
    )
    tests = (
        _TEST.format(
            name=re.sub(r"\W+", "_", f"{finding.kind}_at_{schedule}"),
            kind=ascii(finding.kind),
            schedule=ascii(schedule),
        )
        for finding in findings
        for schedule in (finding.schedule, *(each.schedule for each in finding.variants))
    )
    write_whole(path, [head, *tests])
