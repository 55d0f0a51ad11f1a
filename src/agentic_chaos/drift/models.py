"""Snapshots, the report that compares two, and what was last reported."""

import json
from datetime import datetime
from hashlib import sha256
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from agentic_chaos.drift.measures import text_hash
from agentic_chaos.models.defaults import new_id, now

Kind = Literal["prompt", "model", "output", "retrieval"]


class DriftSnapshot(BaseModel):
    """What an agent was asked, and what it answered, at one time."""

    # Before 2.10, pydantic warns of any field whose name starts with "model_".
    model_config = ConfigDict(protected_namespaces=())

    id: str = Field(default_factory=new_id)
    name: str
    captured_at: datetime = Field(default_factory=now)
    prompt_text: str | None = None
    prompt_hash: str | None = None
    model_name: str | None = None
    model_fingerprint: str | None = None
    output_text: str | None = None
    output_hash: str | None = None
    retrieval_items: list[str] = Field(default_factory=list)
    retrieval_hash: str | None = None
    embedding_model: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def create(
        cls,
        *,
        name: str,
        prompt_text: str | None = None,
        model_name: str | None = None,
        model_fingerprint: str | None = None,
        output_text: str | None = None,
        retrieval_items: list[str] | None = None,
        embedding_model: str | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> "DriftSnapshot":
        """A snapshot with its hashes filled in."""
        snapshot = cls(
            name=name,
            prompt_text=prompt_text,
            model_name=model_name,
            model_fingerprint=model_fingerprint,
            output_text=output_text,
            retrieval_items=retrieval_items or [],
            embedding_model=embedding_model,
            metadata=metadata or {},
        )
        items = snapshot.retrieval_items
        snapshot.prompt_hash = text_hash(snapshot.prompt_text)
        snapshot.output_hash = text_hash(snapshot.output_text)
        snapshot.retrieval_hash = text_hash("\n".join(items) if items else None)
        return snapshot


class DriftFinding(BaseModel):
    """One signal, changed or not."""

    kind: Kind
    changed: bool
    score: float | None = None
    threshold: float | None = None
    message: str
    detail: dict[str, Any] = Field(default_factory=dict)


class DriftReport(BaseModel):
    id: str = Field(default_factory=new_id)
    name: str
    compared_at: datetime = Field(default_factory=now)
    baseline_snapshot_id: str
    current_snapshot_id: str
    has_drift: bool
    findings: list[DriftFinding] = Field(default_factory=list)
    baseline: dict[str, Any] = Field(default_factory=dict)
    current: dict[str, Any] = Field(default_factory=dict)

    def fingerprint(self) -> str:
        """Equal for two reports of the same drift, even if a distance has moved a little."""
        findings = [[each.kind, each.changed, _substance(each)] for each in self.findings]
        return sha256(json.dumps([self.has_drift, findings], sort_keys=True).encode()).hexdigest()


class DriftAlertState(BaseModel):
    last_report_fingerprint: str | None = None
    last_emitted_at: datetime | None = None


def _substance(finding: DriftFinding) -> Any:
    if finding.kind in ("prompt", "model"):
        return finding.model_dump(mode="json")["detail"]
    score, threshold = finding.score, finding.threshold
    if score is None:
        return [threshold, None]
    if threshold is None or threshold <= 0:
        return [threshold, round(score, 1)]
    # Rounded first, because 0.6 / 0.4 falls just short of 1.5.
    return [threshold, round(score / threshold, 9) // 0.5]
