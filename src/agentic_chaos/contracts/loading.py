"""Chaos reports and verdicts as files."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from agentic_chaos import files
from agentic_chaos.errors import UsageError

if TYPE_CHECKING:
    from agentic_chaos.models.report import ChaosReport

ReportSource: TypeAlias = "ChaosReport | Mapping[str, Any] | files.StrPath"

# Reports from before 0.7 carry no version, and are format 1 too.
REPORT_FORMAT = 1


def load_report(source: ReportSource) -> ChaosReport:
    """A report, from itself, its JSON dict or the path of a saved one."""
    from pydantic import ValidationError

    from agentic_chaos.models.report import ChaosReport

    if isinstance(source, ChaosReport):
        return source
    if isinstance(source, str | os.PathLike):
        data, subject = files.read_json(source, "report"), f"The report {source}"
    else:
        data, subject = source, "The given report"
    if not isinstance(data, Mapping):
        found = type(data).__name__
        raise UsageError(f"{subject} is not a chaos report: expected an object, found {found}.")
    files.check_format(data.get("format", REPORT_FORMAT), REPORT_FORMAT, subject)
    try:
        return ChaosReport.model_validate(dict(data))
    except ValidationError as error:
        causes = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:3]]
        raise UsageError(f"{subject} is not a chaos report ({'; '.join(causes)}).") from error


def save_report(report: ChaosReport, path: files.StrPath) -> None:
    # Through Python values, because pydantic's JSON writer refuses lone surrogates.
    save_json({"format": REPORT_FORMAT, **report.model_dump()}, path)


def save_json(data: Mapping[str, Any], path: files.StrPath) -> None:
    files.write_whole(path, json.dumps(data, indent=2, default=_plain) + "\n")


def _plain(value: object) -> Any:
    from pydantic_core import to_jsonable_python

    # Custom faults and contracts may put any object in `detail` or `observed`.
    return to_jsonable_python(value, fallback=repr, bytes_mode="base64")
