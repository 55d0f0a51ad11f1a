"""Diverts a function in place, since frameworks already hold references to it."""

from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

# The flags of a code object, as `inspect` names them. Importing that is slow.
_VARARGS, _VARKEYWORDS, _GENERATOR, _COROUTINE, _ASYNC_GENERATOR = 0x4, 0x8, 0x20, 0x80, 0x200
_MARK = "__local_tool__"

targets: list[Callable[..., Any]] = []


def can_divert(function: FunctionType) -> bool:
    return not function.__code__.co_flags & (_GENERATOR | _ASYNC_GENERATOR)


def is_async(function: FunctionType) -> bool:
    return bool(function.__code__.co_flags & _COROUTINE)


def copy_of(function: FunctionType) -> FunctionType:
    """It has no defaults: a diverted function has applied those already."""
    code, closure = function.__code__, function.__closure__
    return FunctionType(code, function.__globals__, function.__name__, None, closure)


def divert(function: FunctionType, target: Callable[..., Any]) -> None:
    """From now on it returns `target(mark, arguments by name, args, kwargs)`.

    Its name, signature and place in its file stay as they were.
    """
    code = function.__code__
    names, count, keywords = code.co_varnames, code.co_argcount, code.co_kwonlyargcount
    positional, named = list(names[:count]), list(names[count : count + keywords])
    rest = iter(names[count + keywords :])
    star = [f"*{next(rest)}"] if code.co_flags & _VARARGS else []
    stars = [f"**{next(rest)}"] if code.co_flags & _VARKEYWORDS else []
    only = code.co_posonlyargcount
    marked = [*positional[:only], "/", *positional[only:]] if only else positional
    parameters = [*marked, *(star or ["*"] * bool(named)), *named, *stars]

    def as_dict(each: list[str]) -> str:
        return "{" + ", ".join([*(f"{name!r}: {name}" for name in each), *stars]) + "}"

    call = (
        f"__import__('sys').modules[{__name__!r}].targets[{len(targets)}]({_MARK!r}, "
        f"{as_dict(positional + named)}, [{', '.join(positional + star)}], {as_dict(named)})"
    )
    # New code must have as many free variables as the function has cells.
    free = ", ".join(code.co_freevars)
    head = f"def f({', '.join(parameters)}):" + (f" nonlocal {free};" if free else "")
    line = f"async {head} return await {call}" if is_async(function) else f"{head} return {call}"
    made = _only_code_in(_only_code_in(compile(f"def g({free}):\n {line}", "", "exec")))
    targets.append(target)
    function.__code__ = made.replace(
        co_name=code.co_name, co_filename=code.co_filename, co_firstlineno=code.co_firstlineno
    )


def _only_code_in(code: CodeType) -> CodeType:
    return next(each for each in code.co_consts if isinstance(each, CodeType))
