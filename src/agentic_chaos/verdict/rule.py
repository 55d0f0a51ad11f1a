"""What a rule is, and what it finds."""

from collections.abc import Callable, Hashable, Iterator
from typing import Literal, NamedTuple

from agentic_chaos.verdict.evidence import Evidence
from agentic_chaos.verdict.trace import TracedCall

Severity = Literal["high", "medium", "low"]


class Breach(NamedTuple):
    call: TracedCall
    detail: str
    cause: Hashable = None
    """Tells apart breaches at one line that need different fixes."""
    advice: str = ""
    """Where the rule's own does not fit."""
    where: str = ""
    """Where that is not the line that made `call`."""
    provoked: bool = True
    """False for what the agent does with no fault too. Only contracts count that."""
    ending: bool = False
    """It is about how the run ended, so whatever followed `call` had a part in it."""


class Rule(NamedTuple):
    kind: str
    severity: Severity
    advice: str
    find: Callable[[Evidence], Iterator[Breach]]
    harmless: bool
    """It is about an agent that did not get on, and did no harm. Under a rare fault that is low."""


def rule(
    severity: Severity, advice: str, *, harmless: bool = False
) -> Callable[[Callable[[Evidence], Iterator[Breach]]], Rule]:
    """Makes a rule of a function that is named after its kind of finding."""
    return lambda find: Rule(find.__name__, severity, advice, find, harmless)
