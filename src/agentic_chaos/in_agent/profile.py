"""What a run imports, and in what surroundings, so that a warm process can do the same."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agentic_chaos.in_agent import hoisting, stack

Step = str | tuple[str | None, str | None]
"""A module that was looked for, or a variable with its new value. No name stands for the folder."""

_STEPS_AT_ONCE = 48
# Detectors of blocking calls replace it with one that raises in an event loop.
_getcwd = os.getcwd


class Profile:
    """`tell` hears of the steps as they are taken, each once the next has begun."""

    def __init__(self, tell: Callable[[dict[str, Any]], object] | None) -> None:
        self._argv = sys.argv.copy()
        self._steps: list[Step] = [*sys.modules]
        self._tell = tell
        self._told = 0
        self._pid = os.getpid()
        self._folder = _getcwd()
        finder: Any = self
        sys.meta_path.insert(0, finder)

    def find_spec(self, name: str, *_: object) -> None:
        # sys.modules lists them as they finish. Circular imports need the order they began in.
        is_due = len(self._steps) - self._told >= _STEPS_AT_ONCE
        if self._tell and is_due and name != self._steps[-1] and self._pid == os.getpid():
            steps, self._told = self._steps[self._told :], len(self._steps)
            self._tell(_sorted_out(steps) | {"passed": [s for s in steps if isinstance(s, str)]})
        with suppress(OSError):  # The folder has been removed.
            if (folder := _getcwd()) != self._folder:
                self._folder = folder
                self._steps.append((None, folder))
        self._steps.append(name)

    def note_variable(self, name: str, value: str | None) -> None:
        # A library that sets one as it is imported will do so again in the warm process.
        if not stack.library_is_importing(sys._getframe()):
            self._catch_up()
            self._steps.append((name, value))

    def finish(self) -> dict[str, Any]:
        self._catch_up()
        return _sorted_out(self._steps) | {
            "built": hoisting.survey(),
            "entry": self._argv[0],
            "is_script": os.path.isfile(os.path.join(stack.START_FOLDER, self._argv[0])),
        }

    def _catch_up(self) -> None:
        """Another finder may have come before us."""
        seen = set(self._steps)
        self._steps += [name for name in sys.modules.copy() if name not in seen]


def _sorted_out(steps: list[Step]) -> dict[str, Any]:
    """The steps for a warm process to take, and the agent's own modules."""
    # A library may look for another long before it imports it.
    last = {step: place for place, step in enumerate(steps)}
    kept: list[Step] = []
    own = []
    for place, step in enumerate(steps):
        if isinstance(step, tuple):
            kept.append(step)
            continue
        spec = _spec_of(sys.modules.get(step))
        if last[step] != place or spec is None or spec.name != step or step == "__main__":
            continue
        paths = [spec.origin] if spec.has_location else spec.submodule_search_locations or ()
        if all(map(stack.is_library_file, paths)):
            kept.append(step)
        elif step not in ("sitecustomize", "usercustomize"):
            own.append(step)
    return {"steps": kept, "own_modules": own}


def _spec_of(module: object) -> Any:
    """Looks without waking a lazy module."""
    is_module = issubclass(type(module), type(sys))
    return object.__getattribute__(module, "__dict__").get("__spec__") if is_module else None
