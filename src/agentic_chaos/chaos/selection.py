"""Which of a session's faults a wrapped call or stream can take."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy, deepcopy
from typing import TYPE_CHECKING

from agentic_chaos.chaos.calls import CallRecord
from agentic_chaos.chaos.chooser import Chooser
from agentic_chaos.chaos.code_effects import Arguments
from agentic_chaos.chaos.faults.base import BaseFault, hits_calls
from agentic_chaos.chaos.faults.names import Faults, canonical, listed
from agentic_chaos.chaos.faults.stream import StreamFault
from agentic_chaos.chaos.hits import Site
from agentic_chaos.support.errors import UsageError

if TYPE_CHECKING:
    from agentic_chaos.chaos.schedule import Schedule

Candidates = tuple[BaseFault, ...]
Edge = tuple[str, str, str] | tuple[()]
"""A handoff's edge id, source and target."""


class Selector:
    """Each call site has one fault, or says which. Faults that share a name are tried in order."""

    def __init__(
        self,
        faults: Sequence[BaseFault],
        schedule: Schedule | None = None,
        *,
        dry_run: bool = False,
    ) -> None:
        self._configured = tuple(faults)
        self.faults = [_preview(fault) for fault in faults] if dry_run else list(faults)
        """The instances whose state advances: copies in a dry run."""
        self.chooser = Chooser(self.faults, schedule)
        self.beside_wire = False
        """HTTP calls are intercepted, so a site that names no fault leaves the wire's to them."""
        self._known: dict[object, Candidates] = {}

    def candidates(self, wanted: Faults | None, kind: str) -> Candidates:
        """What may hit a "call" or "stream" whose `faults` argument is `wanted`."""
        key = (kind, *wanted) if type(wanted) is list else kind if wanted is None else None
        try:
            return self._known[key]
        except (KeyError, TypeError):  # A custom fault may be unhashable.
            entries = None if wanted is None else listed(wanted)
            found = self._select(entries, kind)
            if key is not None and all(type(entry).__hash__ for entry in entries or ()):
                self._known[key] = found
            return found

    def choose(
        self, candidates: Candidates, record: CallRecord, edge: Edge, arguments: Arguments
    ) -> tuple[BaseFault, Site] | None:
        site = Site(record.step_id, record.step_name, *edge)
        fault = self.chooser.in_code(candidates, site, record.sequence - 1)
        return None if fault is None else (fault, site)

    def _select(self, wanted: list[str | BaseFault] | None, kind: str) -> Candidates:
        if self.chooser.schedule:  # The schedule selects, and a site can only rule a fault out.
            allowed = self.faults if wanted is None else self._matching(wanted)
            return tuple(fault for fault in allowed if fits(fault, kind))
        if self.beside_wire and wanted is None:
            from agentic_chaos.chaos.faults.wire_catalogue import WIRE_FAULTS

            return tuple(f for f in self.faults if fits(f, kind) and not isinstance(f, WIRE_FAULTS))
        found = [f for f in self._named(wanted) if isinstance(f, StreamFault) or hits_calls(f)]
        names = list(dict.fromkeys(fault.name for fault in found))
        if len(names) > 1:
            raise UsageError(
                f"Multiple faults could hit this {kind}: {', '.join(names)}. "
                f"Select one fault, as in faults=[{names[0]!r}]."
            )
        if kind == "stream" and found and not isinstance(found[0], StreamFault):
            raise TypeError(
                f"{names[0]} is not a stream fault. Use it with chaos_call or chaos_acall."
            )
        return tuple(found)

    def _named(self, wanted: list[str | BaseFault] | None) -> list[BaseFault]:
        if wanted is None:
            return self.faults
        for entry in wanted:
            if not any(selects(entry, fault) for fault in self._configured):
                known = ", ".join(fault.name for fault in self._configured) or "none"
                raise UsageError(f"Fault {entry!r} is not configured in this session ({known}).")
        return self._matching(wanted)

    def _matching(self, wanted: list[str | BaseFault]) -> list[BaseFault]:
        pairs = zip(self._configured, self.faults, strict=True)
        return [fault for given, fault in pairs if any(selects(e, given) for e in wanted)]


def selects(entry: str | BaseFault, fault: BaseFault) -> bool:
    return canonical(entry) == canonical(fault.name) if isinstance(entry, str) else entry is fault


def fits(fault: BaseFault, kind: str) -> bool:
    return (
        kind == "stream" if isinstance(fault, StreamFault) else kind == "call" and hits_calls(fault)
    )


def _preview(fault: BaseFault) -> BaseFault:
    """A copy whose state is its own. What cannot be copied, such as a lock, is shared."""
    preview = copy(fault)
    for name, value in vars(fault).items():
        try:
            vars(preview)[name] = deepcopy(value, {id(fault): preview})
        except TypeError:
            continue
    return preview
