"""Scripts: the steps that the offline model takes, in place of its own plan."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from agentic_chaos.protocols.json_data import MAX_JSON_DEPTH, Json, loads, spell
from agentic_chaos.support.errors import UsageError, suggestion
from agentic_chaos.support.files import StrPath, check_format, read_json, read_toml

FORMAT = 1

ScriptSource = StrPath | Sequence[Any] | Mapping[str, Any]

_QUOTE = re.compile(r"\{(results?)((?:\[-?\d{1,9}\]|\.\w+)*)\}")
_QUOTE_STEP = re.compile(r"\[(-?\d+)\]|\.(\w+)")


class PlannedCall(NamedTuple):
    tool: str
    arguments: Json | None = None
    """None to fill them in from the tool's schema."""


class ScriptStep(NamedTuple):
    text: str = ""
    calls: tuple[PlannedCall, ...] = ()


def load_script(source: ScriptSource) -> tuple[ScriptStep, ...]:
    """From a JSON or TOML file, or from the same data in Python."""
    name, data = "The mock script", source
    if isinstance(source, str | os.PathLike):
        read = read_toml if os.fspath(source).lower().endswith(".toml") else read_json
        name, data = f"The mock script {source}", read(source, "mock script")
    # TOML dates and Python tuples become JSON here.
    script = loads(json.dumps(data, default=str))
    if isinstance(script, dict):
        check_format(script.get("format", FORMAT), FORMAT, name)
        script = _fields(script, ("steps", "format"), name).get("steps")
    if not (isinstance(script, list) and script):
        raise UsageError(
            f"{name} must hold a list of one or more steps, nested at most {MAX_JSON_DEPTH} deep."
        )
    return tuple(_step(step, f"{name}, step {n},") for n, step in enumerate(script, 1))


def quoting(template: Any, results: Sequence[str]) -> Any:
    """`template` with each `{result}` filled in. One that stands alone keeps its JSON type."""
    if isinstance(template, dict):
        return {name: quoting(item, results) for name, item in template.items()}
    if isinstance(template, list):
        return [quoting(item, results) for item in template]
    if not isinstance(template, str):
        return template
    if alone := _QUOTE.fullmatch(template):
        return _quoted(alone, results)
    return _QUOTE.sub(lambda found: spell(_quoted(found, results)), template)


def _quoted(found: re.Match[str], results: Sequence[str]) -> Any:
    if found[0] == "{results}":
        return "; ".join(results)
    path = [int(index) if index else key for index, key in _QUOTE_STEP.findall(found[2])]
    value: Any = [result if (parsed := loads(result)) is None else parsed for result in results]
    try:
        for step in [-1, *path] if found[1] == "result" else path:
            value = value[step]
    except (LookupError, TypeError):
        return "unknown"
    return value


def _step(step: Any, where: str) -> ScriptStep:
    if isinstance(step, str):
        return ScriptStep(step)
    fields = _fields(step, ("text", "tool", "arguments", "calls"), where)
    if not fields:
        raise UsageError(f"{where} needs 'text', 'tool' or 'calls'.")
    text, calls = fields.pop("text", ""), fields.pop("calls", [])
    if not isinstance(text, str):
        raise UsageError(f"{where} has a 'text' that is not a string.")
    if not isinstance(calls, list):
        raise UsageError(f"{where} has 'calls' that are not a list.")
    calls = [fields, *calls] if fields else calls
    return ScriptStep(text, tuple(_call(call, where) for call in calls))


def _call(call: Any, where: str) -> PlannedCall:
    fields = _fields(call, ("tool", "arguments"), where)
    tool, arguments = fields.get("tool"), fields.get("arguments")
    if not (isinstance(tool, str) and tool):
        raise UsageError(f"{where} needs the name of a tool in 'tool'.")
    if not isinstance(arguments, dict | None):
        raise UsageError(f"{where} has 'arguments' that are not an object.")
    return PlannedCall(tool, arguments)


def _fields(value: Any, known: Sequence[str], where: str) -> Json:
    expected = ", ".join(map(repr, known))
    if not isinstance(value, dict):
        raise UsageError(f"{where} must be an object with some of {expected}.")
    fields = {name.lower(): item for name, item in value.items()}
    for name in fields:
        if name not in known:
            hint = suggestion(name, known) or f" Expected {expected}."
            raise UsageError(f"{where} has the unknown field {name!r}.{hint}")
    return fields
