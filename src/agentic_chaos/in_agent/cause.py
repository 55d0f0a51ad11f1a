"""Who is behind an effect: the agent's code and tools, or a library minding its own business."""

import sys
from contextvars import ContextVar

from agentic_chaos.in_agent import stack

has_called: ContextVar[bool] = ContextVar("has_called", default=False)
"""Whether this task, or the one that made it, has sent a request through a door."""

_LINK = "agentic_chaos.in_agent.link.client"
# Telemetry is named by its exporters alone: its instrumentation wraps the agent's real work.
_UPKEEP = (
    *("platform", "uuid", "ctypes.util", "distro", "py_compile", "tempfile", "coverage"),
    *("opentelemetry.exporter", "sentry_sdk.transport", "logfire._internal.config"),
    *("tiktoken", "filelock", "portalocker", "multiprocessing.resource_tracker"),
    "multiprocessing.forkserver",
    *("crewai.memory", "crewai.telemetry", "crewai.events", "crewai.flow.persistence"),
    *("crewai.utilities.paths", "crewai_core", "_pytest.cacheprovider", "_pytest.tmpdir"),
    *("agentic_chaos.support.files", _LINK),
)
_LOGGERS = ("logging", "loguru")
_IMPORT_SYSTEM = ("importlib._bootstrap", "_frozen_importlib")
_DOORS = ("agentic_chaos.intercept",)
_CONNECTORS = ("anyio", "aiohttp", "aiohappyeyeballs")
"""These race their connection attempts in tasks of their own, with no door on the stack."""


class Cause:
    """The modules on the stack, from the effect out to the agent's own code or its task's start."""

    def __init__(self) -> None:
        self.frame = sys._getframe(1)
        self._modules: list[str] = []
        self._from_own_code = False
        for frame in stack.outwards(self.frame):
            module = stack.module_of(frame)
            self._from_own_code = stack.is_own(frame)
            if self._from_own_code or module == "asyncio.events":
                break
            if module == _LINK or not module.startswith("agentic_chaos.in_agent."):
                self._modules.append(module)

    @property
    def by_library(self) -> bool:
        """As opposed to the agent's own code, be it by way of the standard library."""
        return any(name.partition(".")[0] not in sys.stdlib_module_names for name in self._modules)

    def is_upkeep(self) -> bool:
        """An import, a probe, telemetry or a library's own state."""
        importing = any(name.startswith(_IMPORT_SYSTEM) for name in self._modules)
        return importing or any(_is_in(name, _UPKEEP) for name in self._modules)

    def is_logger(self) -> bool:
        return any(_is_in(name, _LOGGERS) for name in self._modules)

    def is_door(self) -> bool:
        if any(_is_in(name, _DOORS) for name in self._modules):
            return True
        racing = not self._from_own_code and any(_is_in(n, _CONNECTORS) for n in self._modules[-1:])
        return racing and has_called.get()


def _is_in(module: str, packages: tuple[str, ...]) -> bool:
    return any(module == package or module.startswith(f"{package}.") for package in packages)
