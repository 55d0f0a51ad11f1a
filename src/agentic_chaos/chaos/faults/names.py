"""Reading the lists of faults that users write."""

from collections.abc import Iterable

from agentic_chaos.chaos.faults.base import BaseFault

Faults = str | BaseFault | Iterable[str | BaseFault]


def canonical(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def listed(faults: Faults) -> list[str | BaseFault]:
    if isinstance(faults, str):
        return [name.strip() for name in faults.split(",") if name.strip()]
    entries: list[str | BaseFault] = list(faults) if isinstance(faults, Iterable) else [faults]
    for entry in entries:
        if not isinstance(entry, str | BaseFault):
            raise TypeError(f"faults entries must be names or fault instances, not {entry!r}.")
    return entries
