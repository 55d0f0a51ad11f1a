"""Drift's files. Savers write whole or not at all, and make no folders."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from agentic_chaos.drift.models import DriftAlertState, DriftReport, DriftSnapshot
from agentic_chaos.support.files import StrPath, replace_file

Model = TypeVar("Model", bound=BaseModel)


def save_snapshot(path: StrPath, snapshot: DriftSnapshot) -> None:
    _save(path, snapshot)


def load_snapshot(path: StrPath) -> DriftSnapshot:
    return _load(path, DriftSnapshot)


def save_report(path: StrPath, report: DriftReport) -> None:
    _save(path, report)


def load_report(path: StrPath) -> DriftReport:
    return _load(path, DriftReport)


def save_alert_state(path: StrPath, state: DriftAlertState) -> None:
    _save(path, state)


def load_alert_state(path: StrPath) -> DriftAlertState:
    """An empty state if there is no such file."""
    with suppress(FileNotFoundError):
        return _load(path, DriftAlertState)
    return DriftAlertState()


def default_state_path(baseline_path: StrPath) -> Path:
    path = Path(baseline_path)
    return path.with_name(f"{path.stem}.drift-state.json")


def load_retrieval_items(path: StrPath) -> list[str]:
    """The strings of a `.json` file, or the lines of any other."""
    text = load_text(path)
    if Path(path).suffix.lower() != ".json":
        return [line.strip() for line in text.splitlines() if line.strip()]
    try:
        return TypeAdapter(list[str]).validate_json(text)
    except ValidationError as error:
        raise ValueError(f"{path} must hold a JSON list of strings.") from error


def load_text(path: StrPath) -> str:
    """UTF-8, or the UTF-16 that PowerShell's `>` writes, with or without a BOM and CRLF."""
    raw = Path(path).read_bytes()
    return raw.decode(json.detect_encoding(raw)).replace("\r\n", "\n").replace("\r", "\n")


def _load(path: StrPath, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(load_text(path))
    except UnicodeDecodeError as error:
        # Callers catch ValidationError for any file that is not valid, and pydantic raises it here.
        return model.model_validate_json(error.object)


def _save(path: StrPath, model: BaseModel) -> None:
    replace_file(path, model.model_dump_json(indent=2) + "\n")
