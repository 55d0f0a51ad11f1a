import runpy
from datetime import datetime, timedelta, timezone
from hashlib import sha256
from pathlib import Path
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from agentic_chaos import DriftReport, DriftSnapshot, compare_snapshots
from agentic_chaos.drift.core import should_emit_report, update_alert_state
from agentic_chaos.drift.models import DriftAlertState, DriftFinding

NOON = datetime(2026, 1, 1, 12, tzinfo=timezone.utc)
ALL = {"prompt_text": "p", "model_name": "m", "output_text": "o", "retrieval_items": ["r"]}
quick = settings(max_examples=60, derandomize=True, deadline=None)


def snapshot(**values):
    return DriftSnapshot.create(name="n", **values)


def finding(field, old, new, **limits):
    [only] = compare_snapshots(
        snapshot(**{field: old}), snapshot(**{field: new}), **limits
    ).findings
    return only


def report(has_drift=True, name="n", **fields):
    found = DriftFinding(**{"kind": "output", "changed": True, "message": "m"} | fields)
    ids = {"baseline_snapshot_id": name, "current_snapshot_id": name}
    return DriftReport(name=name, has_drift=has_drift, findings=[found], **ids)


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        (
            DriftSnapshot,
            "id *name captured_at prompt_text prompt_hash model_name model_fingerprint output_text "
            "output_hash retrieval_items retrieval_hash embedding_model metadata",
        ),
        (DriftFinding, "*kind *changed score threshold *message detail"),
        (
            DriftReport,
            "id *name compared_at *baseline_snapshot_id *current_snapshot_id *has_drift findings "
            "baseline current",
        ),
        (DriftAlertState, "last_report_fingerprint last_emitted_at"),
    ],
)
def test_the_fields_and_which_are_required(model, keys):
    fields = model.model_fields.items()
    assert ["*" * field.is_required() + name for name, field in fields] == keys.split()


def test_defaults():
    plain = DriftSnapshot(name="n", prompt_text="p")
    assert (UUID(plain.id).version, plain.captured_at.utcoffset()) == (4, timedelta(0))
    assert (plain.prompt_hash, plain.retrieval_items, plain.metadata) == (None, [], {})
    with pytest.raises(ValidationError):
        report(kind="other")


def test_create_keeps_the_values_and_hashes_their_normal_text():
    made = snapshot(prompt_text=" A \n b", output_text="", retrieval_items=["A", "b "])
    assert (made.prompt_text, made.retrieval_items) == (" A \n b", ["A", "b "])
    assert made.prompt_hash == made.retrieval_hash and made.prompt_hash.startswith("a760b0e1e518")
    assert made.output_hash == sha256().hexdigest()
    empty = snapshot(retrieval_items=[], metadata={"k": 1})
    assert (empty.prompt_hash, empty.output_hash, empty.retrieval_hash) == (None, None, None)
    assert empty.metadata == {"k": 1}


def test_a_report():
    old, new = snapshot(**ALL), DriftSnapshot.create(name="new", **ALL)
    found = compare_snapshots(old, new)
    assert (found.name, found.has_drift) == ("new", False)
    assert (found.baseline_snapshot_id, found.current_snapshot_id) == (old.id, new.id)
    summary = {"model_name": "m", "model_fingerprint": None, "embedding_model": None}
    assert found.baseline == {"captured_at": old.captured_at, **summary}
    assert found.current == {"captured_at": new.captured_at, **summary}
    assert [(f.kind, f.score, f.threshold, f.message) for f in found.findings] == [
        ("prompt", None, None, "Prompt template unchanged."),
        ("model", None, None, "Model metadata unchanged."),
        ("output", 0.0, 0.18, "Output distribution within threshold (distance=0.000)."),
        ("retrieval", 0.0, 0.4, "Retrieval set within threshold (distance=0.000)."),
    ]
    assert compare_snapshots(snapshot(), snapshot()).findings == []


def test_signals_that_one_side_lacks_have_drifted():
    found = compare_snapshots(snapshot(**ALL), snapshot())
    assert found.has_drift and all(each.changed for each in found.findings)
    assert [each.message for each in found.findings] == [
        "Prompt template changed.",
        "Model metadata changed.",
        "Output distribution drift detected (distance=1.000).",
        "Retrieval set drift detected (distance=1.000).",
    ]
    prompt, model, output, retrieval = (each.detail for each in found.findings)
    assert prompt == {
        "baseline_hash": sha256(b"p").hexdigest(),
        "current_hash": None,
        "diff": ["--- baseline", "+++ current", "@@ -1 +0,0 @@", "-p"],
    }
    assert model == {
        "baseline_model": "m",
        "current_model": None,
        **dict.fromkeys(["baseline_fingerprint", "current_fingerprint"]),
        **dict.fromkeys(["baseline_embedding_model", "current_embedding_model"]),
    }
    assert output == {"baseline_hash": sha256(b"o").hexdigest(), "current_hash": None}
    assert retrieval == {"baseline_items": ["r"], "current_items": []}


def test_prompts():
    assert not finding("prompt_text", "a  b", "a\nb\n").changed
    assert finding("prompt_text", "a", "A").changed
    assert finding("prompt_text", "", None).changed
    assert len(finding("prompt_text", "a\n" * 20, "b\n" * 20).detail["diff"]) == 12


def test_snapshots_without_hashes_compare_by_their_text():
    old, new = (DriftSnapshot(name="n", prompt_text=text) for text in "ab")
    assert compare_snapshots(old, new).has_drift
    assert not compare_snapshots(old, snapshot(prompt_text="a")).has_drift


@pytest.mark.parametrize("field", ["model_name", "model_fingerprint", "embedding_model"])
def test_each_part_of_the_model_counts_alone(field):
    assert (finding(field, "a", "b").changed, finding(field, "a", "a").changed) == (True, False)


@pytest.mark.parametrize(
    ("field", "old", "new", "distance"),
    [
        ("output_text", "a b", "a c", 0.5),
        ("output_text", "Él, a_1!", "a_1 él", 0),
        ("output_text", "да", "нет", 1),
        ("output_text", "a a a b b b b", "a", 0.4),
        ("output_text", "", "...", 0),
        ("output_text", "", "a", 1),
        ("retrieval_items", ["x", "y"], ["X", "z"], 2 / 3),
        ("retrieval_items", ["a  b", " "], ["A b", "a b"], 0),
        ("retrieval_items", [" "], [], 0),
    ],
)
def test_distances(field, old, new, distance):
    assert finding(field, old, new).score == distance


def test_a_distance_at_the_limit_has_drifted():
    assert finding("output_text", "a b", "a c", output_distance_threshold=0.5).changed
    assert not finding("output_text", "a b", "a c", output_distance_threshold=0.51).changed
    ten = list("abcdefghij")
    assert finding("retrieval_items", ten, ten[1:], retrieval_distance_threshold=0.1).changed


@quick
@given(st.text("abc é", max_size=60), st.text("abc é", max_size=60))
def test_a_distance_is_symmetric_and_none_is_no_drift_at_a_limit_of_0(one, other):
    limits = {"output_distance_threshold": 0, "retrieval_distance_threshold": 0}
    for field, make in ("output_text", str), ("retrieval_items", lambda text: text.split(" ")):
        there = finding(field, make(one), make(other), **limits)
        assert 0 <= there.score == finding(field, make(other), make(one)).score <= 1
        assert there.changed == (there.score > 0)
        assert not finding(field, make(one), make(one), **limits).changed


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({}, {"name": "other", "message": "other", "detail": {"a": 1}}, True),
        ({}, {"has_drift": False}, False),
        ({}, {"changed": False}, False),
        ({}, {"kind": "retrieval"}, False),
        ({}, {"score": 0}, False),
        ({"kind": "prompt"}, {"kind": "prompt", "detail": {"diff": []}}, False),
        ({"kind": "model"}, {"kind": "model", "detail": {"a": NOON}}, False),
        ({"score": 0.101, "threshold": 0.18}, {"score": 0.109, "threshold": 0.18}, True),
        ({"score": 0.61, "threshold": 0.4}, {"score": 0.63, "threshold": 0.4}, True),
        ({"score": 0.6, "threshold": 0.4}, {"score": 0.63, "threshold": 0.4}, True),
        ({"score": 0.59, "threshold": 0.4}, {"score": 0.61, "threshold": 0.4}, False),
        ({"score": 0.0, "threshold": 0.4}, {"score": 0.0, "threshold": 0.5}, False),
        ({"score": 0.51, "threshold": 0}, {"score": 0.54, "threshold": 0}, True),
        ({"score": 0.51}, {"score": 0.56}, False),
    ],
)
def test_fingerprints(one, other, same):
    prints = report(**one).fingerprint(), report(**other).fingerprint()
    assert (prints[0] == prints[1], len(bytes.fromhex(prints[0]))) == (same, 32)


def test_when_a_report_is_emitted():
    def emits(state, minutes=0, **options):
        now = NOON + timedelta(minutes=minutes)
        return should_emit_report(report(), state, cooldown_minutes=10, now=now, **options)

    state, always = update_alert_state(report(), emitted_at=NOON), {"emit_only_on_change": False}
    assert (state.last_report_fingerprint, state.last_emitted_at) == (report().fingerprint(), NOON)
    assert emits(DriftAlertState()) is True
    assert emits(update_alert_state(report(changed=False), emitted_at=NOON)) is True
    assert emits(state, 99) is False
    assert (emits(state, 9, **always), emits(state, 10, **always)) == (False, True)
    assert emits(state.model_copy(update={"last_emitted_at": None}), **always) is True
    zoneless = update_alert_state(report(), emitted_at=NOON.replace(tzinfo=None))
    assert emits(zoneless, 10, **always) is True
    just_now = update_alert_state(report())
    assert should_emit_report(report(), just_now, cooldown_minutes=60, **always) is False


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/drift_demo.py"))
    assert capsys.readouterr().out.splitlines()[2:] == [
        "Output distribution drift detected (distance=0.750).",
        "Retrieval set drift detected (distance=0.667).",
    ]
