"""Reports in whatever form they are given."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, TypeAlias

from agentic_chaos.support import files

if TYPE_CHECKING:
    from agentic_chaos.models.report import ChaosReport

ReportSource: TypeAlias = "ChaosReport | dict[str, Any] | files.StrPath"


def load_report(source: ReportSource, what: str = "report") -> ChaosReport:
    """A report, from itself, its JSON dict or the path of a saved one. Errors call it `what`."""
    from agentic_chaos.models.report import ChaosReport

    if isinstance(source, ChaosReport):
        return source
    if isinstance(source, str | os.PathLike):
        return ChaosReport.load(source, what)
    return ChaosReport.from_data(source, f"The {what}")


def load_baseline(source: ReportSource | None) -> ChaosReport | None:
    return None if source is None else load_report(source, "baseline")
