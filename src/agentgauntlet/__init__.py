"""AgentGauntlet's interface, over the engine of agentic-chaos."""

from agentgauntlet.lifecycle import init, mark_failure, mark_success, run, shutdown
from agentgauntlet.state import DEFAULT_BLAST_RADIUS, STATE
from agentic_chaos.support.version import __version__

__all__ = [
    "DEFAULT_BLAST_RADIUS",
    "STATE",
    "__version__",
    "init",
    "mark_failure",
    "mark_success",
    "run",
    "shutdown",
]
