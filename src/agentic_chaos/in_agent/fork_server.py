"""Takes the agent's place at start-up, imports its libraries, and forks once for each run."""

import gc
import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from agentic_chaos.in_agent import as_python, warming
from agentic_chaos.in_agent.link import frames

_DESCRIPTORS = 4
"""A request brings the run's own socket, and then its stdin, stdout and stderr."""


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
        begin_run(_fork_on_request(control))
    except BaseException:
        # Returning would let Python go on to run the agent, unguarded.
        sys.excepthook(*sys.exc_info())
        os._exit(70)
    as_python.run_as_python_would()


def _fork_on_request(control: socket.socket) -> dict[str, str]:
    """Returns only in a child, with the variables to add to its environment."""
    runs: dict[int, socket.socket] = {}
    signal_writer, signal_reader = socket.socketpair()
    signal_writer.setblocking(False)
    wakeup = signal.set_wakeup_fd(signal_writer.fileno(), warn_on_full_buffer=False)
    on_child = signal.signal(signal.SIGCHLD, lambda *_: None)
    poller = select.poll()
    poller.register(control, select.POLLIN)
    poller.register(signal_reader, select.POLLIN)
    while True:
        # The next run's process is made ahead of its request, while the last run is still going.
        handover, waiting = socket.socketpair()
        pid = os.fork()
        if pid == 0:
            signal.set_wakeup_fd(wakeup)
            signal.signal(signal.SIGCHLD, on_child)
            os.setsid()
            for other in (control, signal_writer, signal_reader, handover, *runs.values()):
                other.close()
            return _await_run(waiting)
        waiting.close()
        while signal_reader.fileno() in dict(poller.poll()):
            signal_reader.recv(4096)
            _report_ended(runs)
        descriptors = _receive_descriptors(control)
        with handover:
            socket.send_fds(handover, [b"!"], descriptors)
        runs[pid] = socket.socket(fileno=descriptors[0])
        for descriptor in descriptors[1:]:
            os.close(descriptor)


def _receive_descriptors(source: socket.socket) -> list[int]:
    _, descriptors, _, _ = socket.recv_fds(source, 1, _DESCRIPTORS)
    if not descriptors:
        os._exit(0)
    return descriptors


def _await_run(waiting: socket.socket) -> dict[str, str]:
    with waiting:
        own, *stdio = _receive_descriptors(waiting)
    with socket.socket(fileno=own) as run:
        added: dict[str, str] = frames.receive(run)
        frames.send(run, os.getpid())
    _become_a_run(stdio)
    return added


def _report_ended(runs: dict[int, socket.socket]) -> None:
    for pid in tuple(runs):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with runs.pop(pid) as run, suppress(OSError):
                frames.send(run, os.waitstatus_to_exitcode(status))


def _become_a_run(stdio: list[int]) -> None:
    for target, descriptor in enumerate(stdio):
        os.dup2(descriptor, target)
        os.close(descriptor)
    # The standard library's generator reseeds itself.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
