import sys

import pytest

from agentic_chaos.process.agent import Agent
from tests.support.launching import agent_in, launch

UNHOOKED = ("http://127.0.0.1:9",)

CRASHES = {
    "in a library": ("import json\ndef f():\n    json.loads('')\nf()", "JSONDecodeError", 3),
    "chained": ("try: 1 / 0\nexcept Exception:\n    raise KeyError('x')", "KeyError", 3),
    "many lines": ("raise ValueError('2 errors\\namount\\n  missing')", "ValueError", 1),
    "in a task group": (
        "import anyio\nasync def f(): {}['x']\nasync def main():\n"
        "    async with anyio.create_task_group() as g: g.start_soon(f)\nanyio.run(main)",
        "KeyError",
        2,
    ),
}
LOGGING = (
    "import sys, traceback\ndef f():\n    try: 1 / 0\n    except Exception: traceback.print_exc()\n"
)
DELIBERATE = {
    "plain": "raise SystemExit('cannot go on')",
    "logged": LOGGING + "f(); sys.exit(1)",
    "logged at the top": "import sys, traceback\ntry: 1 / 0\n"
    "except Exception: traceback.print_exc(); sys.exit('giving up')",
    "a helper crashed": "import subprocess, sys\n"
    "subprocess.run([sys.executable, '-c', '1 / 0']); sys.exit('no result')",
    "a thread crashed": "import sys, threading\n"
    "t = threading.Thread(target=lambda: 1 / 0); t.start(); t.join(); sys.exit(1)",
}


@pytest.mark.parametrize("upstreams", [(), UNHOOKED], ids=["hooked", "from stderr"])
class TestPython:
    @pytest.mark.parametrize("shape", CRASHES)
    def test_a_crash_names_its_type_and_the_agents_line(self, tmp_path, upstreams, shape):
        source, name, line = CRASHES[shape]
        crash = launch(agent_in(tmp_path, source, upstreams=upstreams)).crash
        assert (crash.type, crash.where) == (name, f"agent.py:{line}")
        assert crash.message and crash.message in crash.traceback

    @pytest.mark.parametrize("shape", DELIBERATE)
    def test_stopping_on_purpose_is_no_crash(self, tmp_path, upstreams, shape):
        ending = launch(agent_in(tmp_path, DELIBERATE[shape], upstreams=upstreams))
        assert (ending.exit_code, ending.crash) == (1, None)


def test_the_agents_own_excepthook_does_not_hide_a_crash(tmp_path):
    agent = agent_in(tmp_path, "import sys; sys.excepthook = lambda *_: None\n1 / 0")
    assert launch(agent).crash[:3] == ("ZeroDivisionError", "division by zero", ("agent.py:2",))


def test_only_the_last_python_of_a_script_decides():
    script = '"$0" -c "1 / 0"; "$0" -c "exit(1)"'
    assert launch(Agent(("sh", "-c", script, sys.executable))).crash is None


def test_a_fatal_signal_is_a_crash():
    assert launch(Agent(("sh", "-c", "ulimit -c 0; kill -SEGV $$"))).crash.type == "SIGSEGV"


def test_go():
    panic = (
        "panic: runtime error: index out of range [0] with length 0\n\n"
        "goroutine 1 [running]:\nmain.main()\n\t/home/me/agent/main.go:12 +0x1d\n"
    )
    crash = launch(Agent(("sh", "-c", "cat >&2; exit 2"), stdin=panic.encode())).crash
    assert (crash.type, crash.where) == ("panic", "main.go:12")


def test_a_failure_that_a_test_runner_caught_is_no_crash(tmp_path):
    source = """
        import sys
        def run_test():
            try: assert False
            except AssertionError as error: sys.last_value = error
        run_test(); sys.exit(1)
    """
    assert launch(agent_in(tmp_path, source)).crash is None
