"""Keeps one copy of each module that loads on first use.

`pytester` and `mock.patch.dict` put `sys.modules` back as it was. That drops what loaded meanwhile,
though the package and its users still hold it. Running such a module again would make a second
active session, registry and exception class. So importing it again gives the first copy, which its
parent package still has as an attribute.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_ROOT = sys.modules["agentic_chaos"]

# The rest import asyncio, typer or an HTTP library, and must load again when that does.
_KEPT = (
    *("agents", "chaos", "contracts", "drift", "integrations", "intercept", "judges", "models"),
    *("protocols", "safety", "support", "verdict"),
)
_NOT_KEPT = ("intercept.libraries", "intercept.mcp", "intercept.proxy", "support.serving")

# A second pydantic would not know our models for its own.
_PYDANTIC = (
    *("pydantic", "pydantic_core"),
    *("annotated_types", "typing_extensions", "typing_inspection"),
)
_libraries: "dict[str, ModuleType]" = {}


def install() -> None:
    sys.meta_path.insert(0, _FirstCopy)
    sys.path_hooks.insert(0, _folder_finder)
    for folder in list(sys.path_importer_cache):
        if _is_ours(folder):
            del sys.path_importer_cache[folder]


def keep_pydantic() -> None:
    """Call it once our models have loaded."""
    _libraries.update({name: sys.modules[name] for name in _PYDANTIC if name in sys.modules})


def is_kept(name: str) -> bool:
    top, _, rest = name.partition(".")
    if top != _ROOT.__name__:
        return top in _libraries
    return rest.partition(".")[0] in _KEPT and not rest.startswith(_NOT_KEPT)


class _FirstCopy:
    """Finds a dropped module, and loads it without running it."""

    def __init__(self, module: "ModuleType") -> None:
        self._module = module
        self._spec = module.__spec__

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> "Any":
        # Whoever reloads a module, or drops the package itself, wants a new copy.
        if not is_kept(name) or target or sys.modules.get(_ROOT.__name__) is not _ROOT:
            return None
        parent, _, child = name.rpartition(".")
        held = getattr(sys.modules.get(parent), "__dict__", {}) if parent else _libraries
        module: Any = held.get(child)
        if not isinstance(module, type(sys)) or module.__name__ != name:
            return None
        from copy import copy

        spec = copy(module.__spec__)
        if spec is not None:
            spec.loader = cls(module)  # type: ignore[assignment]
        return spec

    def create_module(self, spec: "ModuleSpec") -> "ModuleType":
        return self._module

    def exec_module(self, module: "ModuleType") -> None:
        module.__spec__ = self._spec


def _folder_finder(folder: str) -> "Any":
    """pytest puts its own finder before ours, but that asks the finder of the module's folder."""
    later_hooks = sys.path_hooks[sys.path_hooks.index(_folder_finder) + 1 :]
    for hook in later_hooks if _is_ours(folder) else ():
        try:
            return _first_copy_first(hook(folder))
        except ImportError:
            continue
    raise ImportError


def _first_copy_first(finder: "Any") -> "Any":
    usual = finder.find_spec
    finder.find_spec = lambda name, target=None: (
        _FirstCopy.find_spec(name, None, target) or usual(name, target)
    )
    return finder


def _is_ours(folder: object) -> bool:
    return str(folder).startswith(_ROOT.__path__[0])
