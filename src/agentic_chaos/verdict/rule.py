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
    """Equal for breaches that one fix would mend, if they are about calls from one line."""
    advice: str = ""
    """In place of the rule's own."""
    stack: tuple[str, ...] = ()
    """The lines to show, where those are not the ones that made `call`."""
    provoked: bool = True
    """False for what the agent does with no fault too. Only contracts count that."""
    ending: bool = False
    """It is about how the run ended, so whatever followed `call` had a part in it."""
    variant: Hashable = None
    """Tells apart the ways in which one cause shows."""
    indirect: bool = False
    """It took the model's help. Another breach of the same cause makes a plainer example."""
    placed: bool = True
    """False if one fix mends it, whichever line made the call."""


class Rule(NamedTuple):
    kind: str
    severity: Severity
    advice: str
    find: Callable[[Evidence], Iterator[Breach]]
    harmless: bool
    """It is about an agent that did not get on, and did no harm. Under a rare fault that is low."""
    topic: str
    """Words for which to search the agent's code, to find the lines that have a part in it."""


def rule(
    severity: Severity, advice: str = "", *, harmless: bool = False, topic: str = ""
) -> Callable[[Callable[[Evidence], Iterator[Breach]]], Rule]:
    """Makes a rule of a function that is named after its kind of finding."""
    return lambda find: Rule(find.__name__, severity, advice, find, harmless, topic)
