"""What an earlier search found, for `--accept`."""

from agentic_chaos.export import schema
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import StrPath, check_format, read_json


class _Finding(schema.Symptom):
    schedule: str
    also: tuple[str, ...] = ()


class _Result(schema.Stored):
    """Only kinds and schedules are required, since people trim these files by hand."""

    findings: list[_Finding]
    inconclusive: tuple[schema.Doubt, ...] = ()


def load_accepted(path: StrPath) -> set[tuple[str, str]]:
    """Each (kind, schedule) that it has, with "inconclusive" as a kind."""
    source, document = f"The search result {path}", read_json(path, "search result")
    if not schema.is_exploration(document):
        raise UsageError(f"{source} is not one: give an explore.json that explore wrote.")
    check_format(document.get("format"), schema.SEARCH_FORMAT, source)
    found = schema.read(_Result, document, source)
    known = {("inconclusive", doubt.schedule) for doubt in found.inconclusive}
    known |= {(each.kind, at) for each in found.findings for at in (each.schedule, *each.also)}
    return {(kind.strip().lower(), schedule.strip().lower()) for kind, schedule in known}
