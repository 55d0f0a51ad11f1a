"""Reports in other programs' formats."""

from agentic_chaos.export.aios import to_aios_run

__all__ = ["to_aios_run"]
