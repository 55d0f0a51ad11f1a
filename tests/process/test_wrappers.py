import shlex

import pytest

from agentic_chaos.process.wrappers import unhooked_programs

SCRIPT = """#!/usr/bin/env bash
# Don't run this twice.
set -euo pipefail
cd "$(dirname "$0")"
cat > config <<'END'
model: it's local
END
if [ -f .env ]; then source .env; fi
KEY=a "$PYTHON" agent.py \\
  --fast 2>&1 | tee out.log  # all of it
"""


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("python3.12 -m pkg -E", []),
        ("uv run --no-sync agent.py", []),
        ("./tool", []),
        ("./quiet.sh", []),
        ("""sh -c 'cd x && python -c "a; b()" | grep "curl;"'""", []),
        ("sh -c 'curl -d x $BANK; python agent.py'", ["curl"]),
        ("env A=1 bash -ec 'python -E pay.py && python agent.py'", ["python -E"]),
        ("make run", ["make"]),
        ("./busy.sh", ["psql", "busy.sh"]),
        ("poetry run sh busy.sh", ["psql", "busy.sh"]),
        ('''sh -c "python 'agent.py"''', ["a shell script"]),
    ],
)
def test_programs_that_run_outside_the_hooks_are_named(tmp_path, command, programs):
    (tmp_path / "tool").write_text("#!/usr/bin/env python3\nimport agent\n")
    (tmp_path / "quiet.sh").write_text(SCRIPT)
    (tmp_path / "busy.sh").write_text(SCRIPT + "psql -c 'insert'\n./busy.sh")
    assert unhooked_programs(shlex.split(command), str(tmp_path)) == programs
