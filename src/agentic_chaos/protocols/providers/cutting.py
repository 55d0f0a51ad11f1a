"""Cutting a model's output: into pieces for a stream, or short where that does the most harm."""

import re

# The closing quote is optional so that an unfinished string is still read in one pass.
_TOKEN = re.compile(r'"(?P<string>(?:[^"\\]|\\.)*)"?(?P<key>\s*:)?|(?P<number>\d[\d.]*)', re.DOTALL)


def cut_text(text: str) -> str:
    return text[: (len(text) + 1) // 2]


def cut_arguments(arguments: str) -> str:
    """A prefix that ends inside a value where it can. Lenient parsers act on `{"amount": 1`."""
    values = [token for token in _TOKEN.finditer(arguments) if not token["key"]]
    for token in reversed(values):
        if len(token["number"] or "") > 1:
            return arguments[: token.start() + 1]
    for token in reversed(values):
        if len(token["string"] or "") > 1:
            return arguments[: token.start("string")] + cut_text(token["string"])
    return arguments[: values[-1].end()] if values else cut_text(arguments)


def pieces(text: str) -> list[str]:
    """`text` in token-sized pieces for a stream, or in larger ones when it is long."""
    size = max(4, len(text) // 16)
    return [text[start : start + size] for start in range(0, len(text), size)]
