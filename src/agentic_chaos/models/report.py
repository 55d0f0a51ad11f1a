from collections.abc import Callable
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, ValidationError, model_serializer

from agentic_chaos.models.defaults import new_id
from agentic_chaos.support import files
from agentic_chaos.support.errors import UsageError, first_problem

FORMAT = 1

# Contracts tell "none happened" from "never recorded", so a dump must not invent these.
_EVIDENCE = ("calls", "calls_dropped", "unhandled_error")


class ChaosReport(BaseModel):
    """What happened in one session."""

    id: str = Field(default_factory=new_id)
    name: str
    start_time: datetime
    end_time: datetime | None = None
    chaos_events: list[dict[str, Any]] = Field(default_factory=list)
    agent_topology: dict[str, Any] | None = None
    drift_report: dict[str, Any] | None = None
    aborted: bool = False
    abort_reason: dict[str, Any] | None = None
    dry_run: bool = False
    planned_events: list[dict[str, Any]] = Field(default_factory=list)
    cost_usd: float = 0.0
    injections: int = 0
    in_flight: int = 0
    calls: list[dict[str, Any]] = Field(default_factory=list)
    calls_dropped: int = 0
    unhandled_error: dict[str, Any] | None = None
    run: dict[str, Any] | None = None
    """What `agentic-chaos run` adds about the program. Left out of dumps when None."""

    # With no return annotation, pydantic keeps the model's own serialization schema.
    @model_serializer(mode="wrap")
    def _omit_unsupplied(self, dump: Callable[[Any], dict[str, Any]]):  # type: ignore[no-untyped-def]
        data = dump(self)
        for name in _EVIDENCE:
            if name not in self.model_fields_set and not getattr(self, name):
                data.pop(name, None)
        if self.run is None:
            data.pop("run", None)
        return data

    def save(self, path: files.StrPath) -> None:
        """Write the report as JSON, whole or not at all."""
        data = {"format": FORMAT, **self.model_dump(mode="json")}
        files.write_json(path, data, ensure_ascii=False)

    @classmethod
    def load(cls, path: files.StrPath, what: str = "report") -> "ChaosReport":
        """Read a saved report. Raises UsageError, which calls the file `what`."""
        return cls.from_data(files.read_json(path, what), f"The {what} {path}")

    @classmethod
    def from_data(cls, data: object, source: str = "The report") -> "ChaosReport":
        if not isinstance(data, dict):
            raise UsageError(f"{source} is not a chaos report: it is not a JSON object.")
        files.check_format(data.get("format", FORMAT), FORMAT, source)
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise UsageError(f"{source} is not a chaos report ({first_problem(error)}).") from None
