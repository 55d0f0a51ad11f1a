"""Piped input is recorded, and every trial gets it."""

import os
import subprocess

import pytest

from agentic_chaos.process import input as piping
from agentic_chaos.process.agent import Agent
from tests.shapes.helpers import CLIENT, explore, passed, write
from tests.support.launching import launch
from tests.support.running import finish

CHAT = "for line in sys.stdin: print(surely(text=line))"


def test_replays_get_the_recorded_input(world):
    write(world, client=CHAT)
    assert passed(explore(world, "server_error", *CLIENT, input="één\r\ntwee"))
    again = world.chaos("replay", "1:server_error", *CLIENT)
    assert again.returncode == 0 and "één" in again.stdout and "twee" in again.stdout
    kept = ("--recording", ".agentic-chaos/recording.jsonl")
    assert passed(explore(world, "server_error", *kept, *CLIENT))
    assert "other input" in explore(world, "server_error", *kept, *CLIENT, input="drie")["reason"]
    assert len(world.model.requests) == 2


@pytest.mark.parametrize("command", [("explore", "--faults"), ("run", "--trials=1", "--inject")])
def test_a_pipe_that_nobody_closes_is_not_waited_for(world, command):
    write(world, client="print(surely(text=input()))")
    read_end, write_end = os.pipe()
    with open(read_end) as stdin, open(write_end, "w") as pipe:
        print("Hello", file=pipe, flush=True)
        done = finish(world.start(*command, "latency", *CLIENT, stdin=stdin))
    assert done.returncode == 0, done.stderr


def test_input_ends_after_a_silence_and_a_slow_start_is_no_silence(monkeypatch):
    monkeypatch.setattr(piping, "SILENCE_SECONDS", 1.5)
    with subprocess.Popen(["sh", "-c", "sleep 0.5; echo late; exec sleep 60"], stdout=-1) as slow:
        ending = launch(Agent(("cat",), stdin=slow.stdout.fileno()))
        slow.kill()
    assert (ending.stdout, ending.stdin) == ("late\n", b"late\n")


@pytest.mark.parametrize(("reader", "stopped"), [("head -n 1", None), ("wc", piping.TOO_MUCH)])
def test_endless_input_is_refused_only_if_it_is_read(reader, stopped):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        ending = launch(Agent(tuple(reader.split()), stdin=endless.stdout.fileno()))
        endless.kill()
    assert ending.stopped == stopped
