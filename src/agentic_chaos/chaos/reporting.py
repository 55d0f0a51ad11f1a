"""A session's records as plain JSON, with credentials removed."""

from functools import cache
from typing import Any

from pydantic_core import to_jsonable_python

from agentic_chaos.chaos.faults.exceptions import ChaosFaultError
from agentic_chaos.models import ChaosEvent
from agentic_chaos.support.redact import Redactor

# Values that we make ourselves, and that differ in every record: redacting them only costs time.
_OUR_OWN = frozenset({"id", "event_id", "timestamp", "started_at", "fingerprint"})


def events_json(events: list[ChaosEvent], redactor: Redactor) -> list[dict[str, Any]]:
    dumped = [event.model_dump() for event in list(events)]
    for event in dumped:
        # A custom fault may put any object in `detail`.
        parts = {"timestamp": event["timestamp"], "detail": event["detail"]}
        event.update(to_jsonable_python(parts, fallback=repr, bytes_mode="base64"))
    return redacted(dumped, redactor)


def error_json(error: BaseException) -> dict[str, str]:
    described = {"type": type(error).__name__, "message": str(error)}
    if isinstance(error, ChaosFaultError) and error.event is not None:
        described.update(fault_type=error.event.fault_type, event_id=error.event.id)
    return described


def redacted(records: list[dict[str, Any]], redactor: Redactor) -> list[dict[str, Any]]:
    text = cache(redactor.text)

    def clean(name: str, value: Any) -> Any:
        if name in _OUR_OWN:
            return value
        return text(value) if isinstance(value, str) else redactor.json(value)

    return [{name: clean(name, value) for name, value in record.items()} for record in records]
