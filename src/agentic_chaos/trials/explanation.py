"""Puts the agent's own source to the symptoms of a run."""

import os
from collections.abc import Sequence
from typing import Any

from agentic_chaos.export import schema
from agentic_chaos.in_agent.lines import CUT_SHORT
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.text import excerpt
from agentic_chaos.trials.runner import Finished
from agentic_chaos.verdict.judge import Symptom
from agentic_chaos.verdict.suspects import Lines, ShownLine, frames_of, suspects

_MAX_FILE_BYTES = 2_000_000
_MAX_CHARACTERS = 200


class Explainer:
    """Reads each file once. Thread-safe."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._paths: dict[str, str] = {}
        self._files: dict[str, list[str]] = {}
        self._shown: dict[str, str] = {}

    def explained(
        self, symptoms: Sequence[Symptom], faulted: Finished, clean: Finished | None = None
    ) -> list[Symptom]:
        """With their frames, and with other lines if both runs counted theirs."""
        runs = [faulted, clean] if clean else [faulted]
        for run in runs:
            self._paths.update(run.ending.sources)
        counted = [Lines(run.ending.ran, run.trace.calls) for run in runs if run.ending.ran]
        comparable = len(counted) == 2 and CUT_SHORT not in counted[1].between()
        return [self._explained(each, counted if comparable else []) for each in symptoms]

    def _explained(self, symptom: Symptom, runs: list[Lines]) -> Symptom:
        frames = frames_of(symptom.focus, self._source)
        lines = suspects(symptom.focus, runs[0], runs[1], self._source) if runs else []
        return symptom._replace(frames=self._redacted(frames), lines=self._redacted(lines))

    def _source(self, name: str) -> list[str]:
        if (path := self._paths.get(name, "")) not in self._files:
            self._files[path] = _lines_in(path)
        return self._files[path]

    def _redacted(self, lines: list[ShownLine]) -> tuple[ShownLine, ...]:
        for code in (each.code for each in lines if each.code not in self._shown):
            # More is redacted than is shown, since a secret that is cut would be missed.
            safe = self._redactor.code(code[: 20 * _MAX_CHARACTERS])
            self._shown[code] = excerpt(safe, _MAX_CHARACTERS)
        return tuple(each._replace(code=self._shown[each.code]) for each in lines)


def _lines_in(path: str) -> list[str]:
    """Empty for a large bundle, and for a file that only a trial had."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _MAX_FILE_BYTES:
            return []
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read().split("\n")
    except OSError:
        return []


def as_finding(symptom: Symptom, **more: Any) -> schema.Finding:
    return schema.Finding(
        kind=symptom.kind,
        severity=symptom.severity,
        detail=symptom.detail,
        advice=symptom.advice,
        where=symptom.where or None,
        frames=[schema.SourceLine(**each._asdict()) for each in symptom.frames],
        lines=[schema.SourceLine(**each._asdict()) for each in symptom.lines],
        **more,
    )
