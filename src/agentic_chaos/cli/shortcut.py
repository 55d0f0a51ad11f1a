"""Reads a well-formed command line without Typer's parser.

Typer and the pydantic that it loads take longer than all the rest of what `run` adds to an agent's
start. Help, and anything that is wrong or unusual, is still left to it.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, get_args, get_origin


def read_arguments(command: Callable[..., None], words: Sequence[str]) -> dict[str, Any] | None:
    """The keywords that `--option VALUE ... -- COMMAND` gives `command`, or None."""
    parameters = inspect.signature(command).parameters
    given = {name: parameter.default for name, parameter in parameters.items()}
    options = {"--" + name.replace("_", "-"): name for name in parameters if name != "command"}
    rest = iter(words)
    try:
        while (word := next(rest)) != "--":
            name = options[word]
            declared = get_args(parameters[name].annotation)[0]
            kind = next(iter(get_args(declared)), declared)  # Without its "| None".
            if kind is bool:
                given[name] = True
            elif get_origin(kind) is list:
                given[name] = [*(given[name] or ()), next(rest)]
            else:
                given[name] = kind(next(rest))
    except (StopIteration, KeyError, ValueError):
        return None
    return given | {"command": list(rest) or None}
