"""What a run imports, and in what surroundings, so that a warm process can do the same."""

import os
import sys
from typing import Any

from agentic_chaos.in_agent import hoisting, stack


class Profile:
    def __init__(self) -> None:
        self._argv = sys.argv.copy()
        self._seen: set[str] = set()
        self._steps: list[str | tuple[str, str]] = []
        """Module names in the order of their import, and the variables set in between."""
        sys.addaudithook(self._audit)

    def note_variable(self, name: str, value: str) -> None:
        # A library that sets one as it is imported will do so again in the warm process.
        if not stack.library_is_importing(sys._getframe()):
            self._catch_up()
            self._steps.append((name, value))

    def finish(self) -> dict[str, Any]:
        self._catch_up()
        libraries, own = set(), []
        for name, module in sys.modules.copy().items():
            spec = _spec_of(module)
            if spec is None or spec.name != name or name == "__main__":
                continue
            paths = [spec.origin] if spec.has_location else spec.submodule_search_locations or ()
            if all(map(stack.is_library_file, paths)):
                libraries.add(name)
            elif name not in ("sitecustomize", "usercustomize"):
                own.append(name)
        steps = [step for step in self._steps if isinstance(step, tuple) or step in libraries]
        return {
            "steps": steps,
            "own_modules": own,
            "built": hoisting.survey(),
            "entry": self._argv[0],
            "is_script": os.path.isfile(os.path.join(stack.START_FOLDER, self._argv[0])),
        }

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        # sys.modules lists them as they finish. Circular imports need the order they began in.
        if event == "import":
            self._note_module(arguments[0])

    def _catch_up(self) -> None:
        for name in sys.modules.copy():
            self._note_module(name)

    def _note_module(self, name: str) -> None:
        if name not in self._seen:
            self._seen.add(name)
            self._steps.append(name)


def _spec_of(module: object) -> Any:
    """Looks without waking a lazy module."""
    is_module = issubclass(type(module), type(sys))
    return object.__getattribute__(module, "__dict__").get("__spec__") if is_module else None
