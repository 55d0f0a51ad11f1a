"""Turning chaos on and off for the process, and following the task to its outcome."""

import atexit
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from random import Random
from typing import Any

from agentgauntlet.gauntlet import Gauntlet, build_injectors
from agentgauntlet.scorecard import say, task_scorecard
from agentgauntlet.state import DEFAULT_FRAMEWORKS, STATE, Event, State, known_names, weights
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.faults.mutator import DEFAULT_RATES
from agentic_chaos.in_agent.link import client as link_client
from agentic_chaos.intercept.attaching import attach
from agentic_chaos.support.errors import UsageError

# The HTTP libraries behind each framework. Which httpx an SDK uses depends on its release.
_HTTPX = ("httpx", "httpx2")
_LIBRARIES = {
    "openai": _HTTPX,
    "anthropic": _HTTPX,
    "google": (*_HTTPX, "aiohttp"),
    "httpx": _HTTPX,
    "httpx2": ("httpx2",),
    "requests": ("requests",),
    "aiohttp": ("aiohttp",),
}

_lock = threading.RLock()
_undo = ExitStack()
_engine: WireEngine | None = None
_last_scored: Event | None = None


def init(
    probability: float | None = None,
    blast_radius: Mapping[str, float] | None = None,
    frameworks: Iterable[str] = DEFAULT_FRAMEWORKS,
    injectors: Iterable[str] | None = None,
    targets: Iterable[str] | None = None,
    seed: int | None = None,
    timeout_range: Sequence[float] = (0, 30),
    amnesia_strategy: str = "random",
    mutation_rates: Mapping[str, float] | None = None,
) -> State:
    """Turn chaos on for every thread and client, in place of any earlier settings.

    Under `agentic-chaos run` or `explore`, that command chooses the faults and this injects none.
    """
    global _engine
    # A bad argument must leave the earlier settings in force, so it is tried on a new state.
    state = State()
    state.blast_radius = weights(probability, blast_radius, injectors)
    state.frameworks = known_names("framework", frameworks, list(_LIBRARIES))
    state.targets = _substrings(targets)
    state.timeout_range = timeout_range
    state.amnesia_strategy = amnesia_strategy
    state.mutation_rates = {} if mutation_rates is None else mutation_rates
    build_injectors(state)
    state.mutation_rates = {**DEFAULT_RATES, **state.mutation_rates}
    state.rng = Random(seed)
    # An agent that keeps the default has not said that it uses requests.
    _warn_of_missing(["openai"] if frameworks is DEFAULT_FRAMEWORKS else state.frameworks)
    with _lock:
        shutdown()
        vars(STATE).update(vars(state))
        if not _supervised():
            _engine = Gauntlet(STATE, seed).engine
            libraries = {library for name in state.frameworks for library in _LIBRARIES[name]}
            _undo.callback(attach(_engine, sorted(libraries)))
            _watch_for_crashes(sys, lambda kind, error, traceback: error)
            _watch_for_crashes(threading, lambda report: report.exc_value)
            atexit.register(_score_at_exit)
            _undo.callback(atexit.unregister, _score_at_exit)
            STATE.active = True
    return STATE


def shutdown() -> None:
    """Undo `init`. The events and the outcome stay in `STATE`."""
    with _lock:
        STATE.active = False
        _undo.close()


@contextmanager
def run() -> Iterator[State]:
    """One task: starts with no events and no outcome, and ends with the scorecard."""
    STATE.clear()
    engine_before, calls_before = _engine, _engine.calls_seen if _engine else 0
    try:
        yield STATE
    except BaseException as error:
        if _blame_latest_event(error) and STATE.task_result is None:
            STATE.task_result = "failure"
            STATE.task_reason = f"unhandled {type(error).__name__}: {error}"
        raise
    finally:
        _score(calls_before if _engine is engine_before else 0)


def mark_success() -> None:
    STATE.task_result, STATE.task_reason = "success", None
    link_client.mark(True)


def mark_failure(reason: str = "unspecified") -> None:
    STATE.task_result, STATE.task_reason = "failure", reason
    link_client.mark(False, reason)


def _supervised() -> bool:
    return link_client.connect() is not None


def _substrings(targets: Iterable[str] | None) -> list[str] | None:
    if targets is None:
        return None
    listed = [targets] if isinstance(targets, str) else list(targets)
    if not all(isinstance(target, str) for target in listed):
        raise UsageError(f"targets must be parts of URLs, not {targets!r}.")
    return listed


def _warn_of_missing(frameworks: Iterable[str]) -> None:
    for name in frameworks:
        libraries = _LIBRARIES[name]
        if not any(sys.modules.get(library) or find_spec(library) for library in libraries):
            message = f"{' or '.join(libraries)} is not installed, so '{name}' intercepts nothing."
            warnings.warn(message, stacklevel=3)


def _watch_for_crashes(module: Any, error_of: Callable[..., BaseException | None]) -> None:
    earlier, watching = module.excepthook, True

    def hook(*report: Any) -> None:
        if watching and (error := error_of(*report)):
            _blame_latest_event(error)
        earlier(*report)

    def stop() -> None:
        nonlocal watching
        watching = False  # A hook installed after ours may go on calling it.
        if module.excepthook is hook:
            module.excepthook = earlier

    module.excepthook = hook
    _undo.callback(stop)


def _blame_latest_event(error: BaseException) -> bool:
    """False if `error` is no crash: Ctrl-C, or a clean exit."""
    if isinstance(error, KeyboardInterrupt) or (isinstance(error, SystemExit) and not error.code):
        return False
    STATE.crashed = True
    if STATE.events:
        STATE.events[-1]["fatal"] = True
    return True


def _score(calls_before: int) -> None:
    global _last_scored
    if not _supervised():
        _last_scored = STATE.events[-1] if STATE.events else None
        say(task_scorecard(STATE, _engine.calls_seen - calls_before if _engine else 0, _engine))


def _score_at_exit() -> None:
    if STATE.events and STATE.events[-1] is not _last_scored:
        _score(0)
