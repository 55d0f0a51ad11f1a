"""Work that libraries put off until first use, and that every fork would therefore repeat."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

from agentic_chaos.in_agent import stack


def survey() -> dict[str, Any]:
    """What this process has built by now."""
    compiled = getattr(re, "_cache", {})
    return {
        "models": [name for name, model in _models() if vars(model).get("__pydantic_complete__")],
        "patterns": [(key[1], int(key[2])) for key in tuple(compiled) if key[0] is str],
    }


def hoist(built: dict[str, Any]) -> None:
    """Build the same here. Whatever fails is left for the fork to meet in its own time."""
    wanted = set(built["models"])
    for name, model in tuple(_models()):
        if name in wanted:
            with suppress(Exception):
                _ = model.__pydantic_validator__.validate_python  # Builds a deferred schema.
    for pattern, flags in built["patterns"]:
        re.compile(pattern, flags)
    if platform := sys.modules.get("platform"):
        platform.platform()  # Starts `uname` and scans the interpreter's binary.
    if ssl := sys.modules.get("ssl"):
        _load_certificates_on_first_use(ssl)


def _models() -> Iterator[tuple[str, Any]]:
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    found, seen = [base] if base else [], set()
    for model in found:
        if id(model) not in seen:
            seen.add(id(model))
            found += type.__subclasses__(model)
            yield f"{model.__module__}:{model.__qualname__}", model


def _load_certificates_on_first_use(ssl: ModuleType) -> None:
    """Each HTTP client parses the whole CA bundle, though a replayed call never connects.

    Only stock bundles wait, so a bad file of the agent's own still fails where it always did.
    """
    context = ssl.SSLContext
    load, load_default = context.load_verify_locations, context.set_default_verify_paths
    stock = ssl.get_default_verify_paths()
    lock = threading.RLock()

    def postpone(self: Any, work: Callable[[Any], object]) -> None:
        vars(self).setdefault("_postponed", []).append(work)

    def load_verify_locations(
        self: Any, cafile: Any = None, capath: Any = None, cadata: Any = None
    ) -> None:
        work = partial(load, cafile=cafile, capath=capath, cadata=cadata)
        is_stock = isinstance(cafile, str) and (
            cafile == stock.cafile or (stack.is_library_file(cafile) and os.path.isfile(cafile))
        )
        if is_stock and cadata is None:
            postpone(self, work)
        else:
            work(self)

    def set_default_verify_paths(self: Any) -> None:
        if ssl.get_default_verify_paths() == stock:
            postpone(self, load_default)
        else:
            load_default(self)

    def caught_up(method: Callable[..., Any]) -> Callable[..., Any]:
        def use(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            with lock:
                for work in vars(self).pop("_postponed", ()):
                    work(self)
            return method(self, *args, **kwargs)

        return use

    context.load_verify_locations = load_verify_locations
    context.set_default_verify_paths = set_default_verify_paths
    for name in ("_wrap_socket", "_wrap_bio", "get_ca_certs", "cert_store_stats"):
        setattr(context, name, caught_up(getattr(context, name)))
