"""Package exports that load on first use, so that importing a package costs almost nothing."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def exports(
    package: str, homes: dict[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """`__getattr__`, `__dir__` and `__all__` for `package`.

    `homes` maps a module, relative to `agentic_chaos`, to the space-separated names it supplies.
    """
    home_of = {name: home for home, names in homes.items() for name in names.split()}
    namespace = vars(sys.modules[package])

    def load(name: str) -> object:
        from importlib import import_module

        if name in home_of:
            namespace[name] = getattr(import_module(f"agentic_chaos.{home_of[name]}"), name)
            return namespace[name]
        from importlib.util import find_spec

        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load, lambda: sorted({*namespace, *home_of}), sorted(home_of)
