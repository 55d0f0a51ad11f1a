"""Reading the arguments of `@pytest.mark.chaos`."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import pytest

from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.registry import resolve_faults
from agentic_chaos.chaos.profiles import load_profile
from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.contracts import Contract, RecoveredAfterFailure, resolve_contracts
from agentic_chaos.safety import CircuitBreaker
from agentic_chaos.support.errors import UsageError, suggestion

_TRAFFIC = ("read_only", "write", "idempotency_key", "allow_writes")
_FAULTS = ("faults", "profile", "profile_file", "at")
_JUDGING = ("contracts", "must_recover", "baseline")
_ARGUMENTS = (*_FAULTS, *_JUDGING, *_TRAFFIC, "intercept", "breaker", "dry_run")


class Experiment(NamedTuple):
    """What one test's marker and the command line ask for."""

    faults: list[BaseFault]  # its own copies
    at: str | None
    intercept: bool
    contracts: list[Contract]
    baseline: bool
    breaker: CircuitBreaker | None
    dry_run: bool
    traffic: dict[str, Any]
    """Keywords of `chaos_session`."""


def read_marker(mark: pytest.Mark, extra_contracts: Sequence[str], intercept: bool) -> Experiment:
    """Raises ValueError, TypeError or OSError for the first thing that is wrong."""
    given = _arguments(mark)
    contracts = resolve_contracts(given.get("contracts", ()))
    try:
        contracts += resolve_contracts(extra_contracts)
    except UsageError as error:
        raise UsageError(f"{error} (from --chaos-contract)") from error
    listed = any(isinstance(contract, RecoveredAfterFailure) for contract in contracts)
    if given.get("must_recover") and not listed:
        contracts.insert(0, RecoveredAfterFailure())

    sources = given.keys() & {"faults", "profile"}
    if len(sources) == 2 or not (sources or "at" in given):
        raise UsageError("give exactly one of faults or profile, or a schedule in at")
    if given.get("baseline") and given.get("dry_run"):
        raise UsageError("baseline=True makes its own dry run first; drop dry_run")
    if "profile" in given:
        faults = load_profile(given["profile"], given.get("profile_file", "chaos.toml"))
    else:
        faults = deepcopy(resolve_faults(given.get("faults", ())))
    if "at" in given:
        Schedule.parse(str(given["at"]))
    elif not faults:
        raise UsageError("give at least one fault")
    if not isinstance(given.get("breaker"), CircuitBreaker | None):
        raise UsageError(f"breaker must be a CircuitBreaker, not {given['breaker']!r}")
    return Experiment(
        faults=faults,
        at=given.get("at"),
        intercept=bool(given.get("intercept", intercept)),
        contracts=contracts,
        baseline=bool(given.get("baseline")),
        breaker=given.get("breaker"),
        dry_run=bool(given.get("dry_run")),
        traffic={name: given[name] for name in _TRAFFIC if name in given},
    )


def _arguments(mark: pytest.Mark) -> dict[str, Any]:
    """By name, without those that are None."""
    if len(mark.args) > 1:
        raise UsageError("faults is the only positional argument; put several faults in a list")
    for name in mark.kwargs:
        if name not in _ARGUMENTS:
            raise UsageError(f"unknown argument '{name}'.{suggestion(name, _ARGUMENTS)}")
    given = dict(mark.kwargs)
    if mark.args:
        if "faults" in given:
            raise UsageError("faults is given both positionally and by keyword")
        given["faults"] = mark.args[0]
    return {name: value for name, value in given.items() if value is not None}
