"""Users' own faults, which installed packages offer as entry points."""

import re
from collections.abc import Iterable
from importlib.metadata import EntryPoint, entry_points
from typing import get_args

from agentic_chaos.chaos.faults.base import BaseFault, Category
from agentic_chaos.chaos.faults.names import canonical
from agentic_chaos.support.errors import UsageError

GROUP = "agentic_chaos.faults"


def installed_faults(built_in: Iterable[str]) -> dict[str, type[BaseFault]]:
    owners = dict.fromkeys(built_in, "a built-in fault")
    found = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda each: (each.name, each.value)):
        name, package = canonical(entry.name), entry.dist.name if entry.dist else "unknown"
        plugin = f"{entry.name} = {entry.value}, of the package {package},"
        try:
            if name in owners:
                raise UsageError(f"its name is that of {owners[name]}")
            found[name] = _load(entry, name)
        except (Exception, SystemExit) as error:
            why = error if type(error) is UsageError else f"{type(error).__name__}: {error}"
            advice = "Mend or uninstall that package."
            raise UsageError(f"The fault {plugin} cannot be used: {why}. {advice}") from error
        owners[name] = f"a fault of the package {package}"
    return found


def _load(entry: EntryPoint, name: str) -> type[BaseFault]:
    fault = entry.load()
    if not (isinstance(fault, type) and issubclass(fault, BaseFault)):
        raise UsageError("it is not a subclass of BaseFault")
    if not re.fullmatch("[a-z_][a-z0-9_]*", name):
        raise UsageError("a name may have only letters, digits and underscores, and no digit first")
    if fault.name != name:
        raise UsageError(f"its class has the name {fault.name!r}, and should have {name!r}")
    if fault.category not in get_args(Category):
        raise UsageError(f"its category is not one of {', '.join(get_args(Category))}")
    fault()  # Commands build it with no arguments.
    return fault
