"""Takes the agent's place at start-up, imports its libraries, and forks once for each run."""

import gc
import os
import socket
import sys
from collections.abc import Callable
from typing import NoReturn

from agentic_chaos.in_agent import as_python, warming
from agentic_chaos.in_agent.forking import fork_on_request
from agentic_chaos.in_agent.link import frames
from agentic_chaos.in_agent.sandbox.entering import enter


def serve(descriptor: int, begin_run: Callable[[dict[str, str]], None]) -> NoReturn:
    """Each fork calls `begin_run` with its run's variables, and then runs the agent."""
    control = socket.socket(fileno=descriptor)
    try:
        control.set_inheritable(False)
        sys.path[:0] = as_python.first_path_entry()
        obstacle = warming.warm_up(frames.receive(control))
        frames.send(control, obstacle)
        if obstacle:
            os._exit(0)
        gc.collect()
        gc.freeze()
        order = fork_on_request(control)
        enter(order)
        order.reply.close()
        _forget_the_parent()
        begin_run(order.fields["variables"])
    except BaseException:
        # Returning would let Python go on to run the agent, unguarded.
        sys.excepthook(*sys.exc_info())
        os._exit(70)
    as_python.run_as_python_would()


def _forget_the_parent() -> None:
    # The standard library's generator reseeds itself.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if tempfile := sys.modules.get("tempfile"):
        vars(tempfile)["tempdir"] = None
