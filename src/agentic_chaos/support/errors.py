"""Errors that blame the user's input, and so are shown as one line with no traceback."""

from collections.abc import Iterable

from agentic_chaos.support.text import excerpt


class UsageError(ValueError):
    """Bad input. The message names the cause; commands exit 2."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `word`, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(known), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def first_problem(error: Exception) -> str:
    """For pydantic's ValidationError, the first field and what is wrong with it, but no input."""
    if not hasattr(error, "errors"):
        return str(error)
    first = error.errors(include_input=False)[0]
    return excerpt(f"{'.'.join(map(str, first['loc'])) or 'top level'}: {first['msg']}", 250)
