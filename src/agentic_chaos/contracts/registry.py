"""Contracts by name, and from spec strings such as `max_retries:3,step=search`."""

import re
from collections.abc import Callable
from contextlib import suppress
from inspect import Parameter
from typing import Any

from agentic_chaos.contracts import grammar, survival
from agentic_chaos.contracts.base import Contract, constructor_parameters, required_parameters
from agentic_chaos.contracts.comparison import FullTopologyTraversal, MaxCostImpact
from agentic_chaos.contracts.retries import MaxRetries, NoRetryStorm
from agentic_chaos.contracts.wire import WIRE_CONTRACTS
from agentic_chaos.support.errors import UsageError, suggestion

BUILTIN_CONTRACTS: tuple[type[Contract], ...] = (
    survival.CompletesWithin,
    survival.NoUnhandledError,
    MaxRetries,
    survival.RecoveredAfterFailure,
    MaxCostImpact,
    NoRetryStorm,
    FullTopologyTraversal,
)

CONTRACT_REGISTRY: dict[str, type[Contract]] = {
    kind.name: kind for kind in BUILTIN_CONTRACTS + WIRE_CONTRACTS
}

# A parameter's annotation says how its text is read. The first pattern found in it wins.
_READERS: tuple[tuple[str, Callable[[str], object], str], ...] = (
    ("Iterable|Sequence|Collection|list|tuple|set|frozenset", grammar.read_list, "a|list"),
    ("bool", grammar.read_boolean, "true or false"),
    ("float", float, "a number"),
    ("int", int, "an integer"),
    ("str", grammar.read_string, "text"),
)


def parse_contract(spec: str) -> Contract:
    name, arguments = grammar.read(spec)
    kind = _contract_named(name)
    parameters = constructor_parameters(kind)
    required = required_parameters(kind)
    positions = iter(required)
    values: dict[str, object] = {}
    for typed_key, text in arguments:
        key = next(positions, None) if typed_key is None else _known(typed_key, parameters)
        if key is None and typed_key is None:
            raise UsageError(
                f"Too many positional arguments in '{spec}': {kind.name} takes {len(required)}. "
                "Write the others as key=value."
            )
        if key is None:
            raise UsageError(
                f"Unknown parameter '{typed_key}' for {kind.name}. "
                f"It takes: {', '.join(parameters) or 'none'}."
            )
        if key in values:
            raise UsageError(f"Parameter '{key}' is given twice in '{spec}'.")
        values[key] = _read_value(text, parameters[key], kind.name)
    if missing := [key for key in required if key not in values]:
        raise UsageError(f"Invalid parameters for {kind.name}: missing {', '.join(missing)}.")
    try:
        return kind(**values)
    except (TypeError, ValueError) as error:
        raise UsageError(f"Invalid parameters for {kind.name}: {error}") from error


def describe_contracts() -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "class": kind.__name__,
            "summary": (kind.__doc__ or "").strip().partition("\n")[0],
            "positional": required_parameters(kind),
            "parameters": list(constructor_parameters(kind)),
        }
        for name, kind in sorted(CONTRACT_REGISTRY.items())
    ]


def _contract_named(name: str) -> type[Contract]:
    if known := _known(name, CONTRACT_REGISTRY):
        return CONTRACT_REGISTRY[known]
    advice = suggestion(name.lower(), CONTRACT_REGISTRY)
    advice = advice or f" Known contracts: {', '.join(sorted(CONTRACT_REGISTRY))}."
    raise UsageError(f"Unknown contract '{name}'.{advice}")


def _known(typed: str, names: dict[str, Any]) -> str | None:
    """The name that `typed` spells, in any letter case and with any or no word separators."""
    if typed in names:
        return typed
    return next((name for name in names if _letters(name) == _letters(typed)), None)


def _letters(name: str) -> str:
    return re.sub("[-_]", "", name.lower())


def _read_value(text: str, parameter: Parameter, contract: str) -> object:
    annotated = parameter.annotation is not Parameter.empty
    declared = str(parameter.annotation if annotated else type(parameter.default))
    for pattern, read, wanted in _READERS:
        if re.search(rf"\b(?:{pattern})\b", declared, re.IGNORECASE):
            try:
                return read(text)
            except ValueError as error:
                raise UsageError(
                    f"Invalid value '{text}' for {parameter.name} of {contract}: expected {wanted}."
                ) from error
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return grammar.read_string(text)
