"""Package exports that load on first use, so that importing a package costs almost nothing.

A package lists them once, for type checkers and for us: under `if TYPE_CHECKING:` in its
`__init__.py`, each as `from agentic_chaos.module import name as name`.
"""

import sys

from agentic_chaos.support.single_copy import is_kept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_EXPORT = r"(?m)^    from ([\w.]+) import \(?\s*(\w+) as \2\b"


def exports(package: str) -> "tuple[Callable[[str], object], Callable[[], list[str]]]":
    """`__getattr__` and `__dir__` for `package`. The first also supplies `__all__`."""
    namespace = vars(sys.modules[package])
    home_of: dict[str, str] = {}

    def homes() -> dict[str, str]:
        if not home_of:
            import re

            source = namespace["__loader__"].get_data(namespace["__file__"]).decode()
            home_of.update({name: home for home, name in re.findall(_EXPORT, source)})
        return home_of

    def load(name: str) -> object:
        from importlib import import_module

        if name == "__all__":
            return sorted(homes())
        if name in homes():
            value = getattr(import_module(home_of[name]), name)
            if is_kept(home_of[name]):  # Any other module may be dropped, and load again.
                namespace[name] = value
            return value
        from importlib.util import find_spec

        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load, lambda: sorted({*namespace, *homes()})
