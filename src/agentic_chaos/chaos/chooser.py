"""Picks the fault for each call of a session, in code and on the wire."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from agentic_chaos.chaos.faults.base import BaseFault, is_eligible
from agentic_chaos.chaos.hits import Site

if TYPE_CHECKING:
    from agentic_chaos.chaos.schedule import Schedule
    from agentic_chaos.protocols.call import Call


class Chooser:
    """A fault that lasts comes first, then the schedule's, or with no schedule, one by chance.

    On the wire that is `draw`'s. In code each fault samples its own probability.
    """

    def __init__(self, faults: Sequence[BaseFault], schedule: Schedule | None) -> None:
        self.schedule = schedule
        self._faults = faults
        self.draw: Callable[[Call], BaseFault | None] | None = None
        self._anchored = schedule is not None and any(each.anchor for each in schedule.strikes)
        self._seen: Counter[str] = Counter()
        self._lasting: dict[str | None, BaseFault] = {}
        self._fired: dict[str, BaseFault] = {}

    def in_code(self, candidates: Sequence[BaseFault], site: Site, index: int) -> BaseFault | None:
        lasting = self._lasting.get(site.step_name or site.step_id) if self._lasting else None
        name = self.schedule and self.schedule.fault_at(index)
        for fault in (lasting,) if lasting and lasting in candidates else candidates:
            due = fault is lasting or (
                fault.name == name if self.schedule else fault.should_trigger()
            )
            if due and is_eligible(fault, site):
                return fault
        return None

    def on_wire(self, call: Call, index: int | None) -> Iterator[BaseFault]:
        """In order of precedence. Ask once for every call, and never from two threads at once."""
        if self.schedule is None:
            chosen = self.draw(call) if self.draw else None
        else:
            name = None if index is None else self.schedule.fault_at(index)
            if self._anchored:
                from agentic_chaos.protocols.signature import signatures

                for anchor in signatures(call):
                    name = name or self.schedule.fault_at(self._seen[anchor], anchor)
                    self._seen[anchor] += 1
            chosen = next((fault for fault in self._faults if fault.name == name), None)
        lasting = self._lasting.get(call.target) if self._lasting else None
        lingering = [fault for fault in list(self._fired.values()) if fault.lingers(call)]
        return chain(lingering, (f for f in (lasting, chosen) if f and suits(f, call)))

    def fired(self, fault: BaseFault, target: str | None, *, in_code: bool) -> None:
        """`target` is the model, tool or step that it hit."""
        self._fired[fault.name] = fault
        if fault.lasting_in_code if in_code else fault.lasting:
            self._lasting[target] = fault


def suits(fault: BaseFault, call: Call) -> bool:
    protocol = call.protocol
    return fault.name in protocol.offered_faults if protocol.in_code else fault.applies(call)
