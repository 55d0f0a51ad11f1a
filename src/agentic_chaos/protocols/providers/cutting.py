"""Cutting a model's output: into pieces for a stream, or short where that does the most harm."""

import re

from agentic_chaos.protocols.json_data import Json, load_object, spell, without

# The closing quote is optional so that an unfinished string is still read in one pass.
_TOKEN = re.compile(r'"(?P<string>(?:[^"\\]|\\.)*)"?(?P<key>\s*:)?|(?P<number>\d[\d.]*)', re.DOTALL)


def cut_text(text: str) -> str:
    return text[: (len(text) + 1) // 2]


def cut_arguments(arguments: str) -> str:
    """Ends inside a value where it can. Lenient parsers act on `{"amount": 1`."""
    arguments = _with_a_number_last(arguments)
    values = [token for token in _TOKEN.finditer(arguments) if not token["key"]]
    for token in reversed(values):
        if len(token["number"] or "") > 1:
            return arguments[: token.start() + 1]
    for token in reversed(values):
        if len(token["string"] or "") > 1:
            return arguments[: token.start("string")] + cut_text(token["string"])
    return arguments[: values[-1].end()] if values else cut_text(arguments)


def _with_a_number_last(arguments: str) -> str:
    """A model gives fields in any order, and what a cut does must not depend on that."""
    fields = load_object(arguments) or {}
    numbers = [n for n, v in fields.items() if type(v) in (int, float) and len(str(abs(v))) > 1]
    if not numbers or numbers[-1] == list(fields)[-1]:
        return arguments
    return spell(without(fields, numbers[-1]) | {numbers[-1]: fields[numbers[-1]]})


def finished_fields(arguments: str) -> Json:
    """What is left of arguments that were cut short, where they travel as an object."""
    return load_object(arguments) or load_object(arguments.rpartition(",")[0] + "}") or {}


def pieces(text: str) -> list[str]:
    """`text` in token-sized pieces for a stream, or in larger ones when it is long."""
    size = max(4, len(text) // 16)
    return [text[start : start + size] for start in range(0, len(text), size)]
