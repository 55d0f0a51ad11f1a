"""The signatures of users' functions and classes."""

import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """Its annotations may name what only a type checker imports, which Python 3.14 allows."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def accepted(function: Callable[..., Any], keywords: Iterable[str]) -> list[str]:
    """Those of `keywords` that it takes."""
    parameters = signature(function).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return [name for name in keywords if takes_any or name in parameters]
