"""Takes the agent's place at start-up, imports its libraries, and forks once for each run."""

import gc
import os
import socket
import sys
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from agentic_chaos.in_agent import as_python, pytest_loading, warming
from agentic_chaos.in_agent.forking import fork_on_request
from agentic_chaos.in_agent.link import frames
from agentic_chaos.in_agent.sandbox.entering import enter

BeginRun = Callable[[dict[str, str], int | None], None]


def serve(descriptor: int, begin_run: BeginRun, after_collection: bool) -> NoReturn:
    """Each fork calls `begin_run` with its run's variables, and then runs the agent.

    With `after_collection` the agent is pytest, and has collected its tests by then.
    """
    control = socket.socket(fileno=descriptor)
    control.set_inheritable(False)
    sys.path[:0] = as_python.first_path_entry()
    if after_collection:
        pytest_loading.after_collection = partial(_fork, control, begin_run)
        pytest_loading.load_with_pytest()
    else:
        _fork(control, begin_run)
    as_python.run_as_python_would()


def _fork(control: socket.socket, begin_run: BeginRun) -> None:
    """Returns only in a fork."""
    try:
        obstacle = warming.Warming(partial(frames.receive, control)).warm_up()
        frames.send(control, obstacle)
        if obstacle:
            os._exit(0)
        gc.collect()
        gc.freeze()
        order = fork_on_request(control)
        outlet = next(iter(enter(order)), None)
        order.reply.close()
        _forget_the_parent()
        begin_run(order.fields["variables"], outlet)
    except BaseException:
        # Returning would let Python go on to run the agent, unguarded.
        sys.excepthook(*sys.exc_info())
        os._exit(70)


def _forget_the_parent() -> None:
    # The standard library's generator reseeds itself.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if tempfile := sys.modules.get("tempfile"):
        vars(tempfile)["tempdir"] = None
