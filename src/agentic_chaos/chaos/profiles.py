"""Named sets of faults in a `chaos.toml` file."""

import os
from typing import Any

from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.registry import fault_named
from agentic_chaos.support import checks, files
from agentic_chaos.support.errors import UsageError, suggestion

_FIELDS = ("faults", "probability", "seed", "parameters")


class ProfileFileNotFoundError(UsageError, FileNotFoundError):
    """An OSError to Python callers, and one line with no traceback to commands."""


def load_profile(name: str, path: files.StrPath = "chaos.toml") -> list[BaseFault]:
    """Fresh faults for the table `[profiles.NAME]`."""
    return _load(name, path)[0]


def profile_seed(name: str, path: files.StrPath = "chaos.toml") -> int | None:
    return _load(name, path)[1]


def _load(name: str, path: files.StrPath) -> tuple[list[BaseFault], int | None]:
    if not os.path.isfile(path):
        raise ProfileFileNotFoundError(f"The profile file {path} was not found.")
    profiles = files.read_toml(path, "profile file").get("profiles")
    if not isinstance(profiles, dict) or name not in profiles:
        known = ", ".join(profiles) if isinstance(profiles, dict) else ""
        hint = f"It has: {known}." if known else "It has no [profiles.NAME] table."
        raise UsageError(f"Unknown chaos profile {name!r} in {path}. {hint}")
    try:
        return _build(profiles[name]), _seed(profiles[name])
    except UsageError as error:
        raise UsageError(f"{error} (profile {name!r} in {path})") from None


def _build(profile: object) -> list[BaseFault]:
    if not isinstance(profile, dict):
        raise UsageError("A profile must be a table.")
    for field in profile:
        if field not in _FIELDS:
            raise UsageError(f"Unknown profile field {field!r}.{suggestion(field, _FIELDS)}")
    names = profile.get("faults")
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise UsageError("faults must be a non-empty list of fault names.")
    classes = [fault_named(name) for name in names]
    if len(set(classes)) < len(classes):
        raise UsageError("faults has duplicate names.")
    probability = checks.share("probability", profile.get("probability", 1.0))
    shared = {"probability": probability, "seed": _seed(profile)}
    own = _parameters(profile.get("parameters", {}), classes)
    return [_construct(fault, {**shared, **own.get(fault, {})}) for fault in classes]


def _parameters(
    tables: object, classes: list[type[BaseFault]]
) -> dict[type[BaseFault], dict[str, Any]]:
    if not (isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())):
        raise UsageError("Invalid profile parameters: each must be a [parameters.FAULT] table.")
    own = {}
    for name, table in tables.items():
        fault = fault_named(name)
        if fault not in classes:
            raise UsageError(f"Invalid profile parameters: {name!r} is not among its faults.")
        if fault in own:
            raise UsageError(f"Invalid profile parameters: duplicate tables for {name!r}.")
        own[fault] = table
    return own


def _construct(fault: type[BaseFault], parameters: dict[str, Any]) -> BaseFault:
    try:
        _seed(parameters)
        return fault(**parameters)
    except (TypeError, ValueError) as error:
        raise UsageError(f"Invalid profile parameters for {fault.name}: {error}") from None


def _seed(table: dict[str, Any]) -> int | None:
    seed = table.get("seed")
    if seed is not None and type(seed) is not int:
        raise UsageError(f"seed must be an integer, not {seed!r}.")
    return seed
