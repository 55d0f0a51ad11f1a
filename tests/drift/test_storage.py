import json
import resource
from pathlib import Path

import pytest
from pydantic import ValidationError

from agentic_chaos import drift
from agentic_chaos.drift import storage

SNAPSHOT = drift.DriftSnapshot.create(name="café", prompt_text="a\r\nb", retrieval_items=["✓"])
REPORT = drift.compare_snapshots(SNAPSHOT, SNAPSHOT)
KINDS = {"snapshot": SNAPSHOT, "report": REPORT, "alert_state": drift.update_alert_state(REPORT)}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


@pytest.fixture(params=KINDS)
def kind(request):
    name = request.param
    return KINDS[name], getattr(storage, f"save_{name}"), getattr(storage, f"load_{name}")


@pytest.mark.parametrize("as_path", [Path, str])
def test_a_saver_overwrites_with_indented_json(kind, as_path, tmp_path):
    (model, save, load), path = kind, tmp_path / "f.json"
    path.write_text("old" * 9999)
    assert save(as_path(path), model) is None
    data = model.model_dump(mode="json")
    assert path.read_text("utf-8").strip() == json.dumps(data, indent=2, ensure_ascii=False)
    assert load(as_path(path)).model_dump(mode="json") == data


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_that_an_editor_saved_again(kind, encoding, tmp_path):
    (model, _, load), path = kind, tmp_path / "f.json"
    path.write_text(model.model_dump_json(indent=2), encoding, newline="\r\n")
    assert load(path).model_dump_json() == model.model_dump_json()


def test_a_failed_save_makes_no_folder_and_keeps_the_old_file(kind, tmp_path):
    (model, save, _), path = kind, tmp_path / "f.json"
    with pytest.raises(FileNotFoundError):
        save(tmp_path / "missing/f.json", model)
    path.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
        try:
            save(path, model)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("content", [b"", b"[]", b'{"name": "cut', b'{"name": "caf\xe9"}'])
def test_an_invalid_file(kind, content, tmp_path):
    (tmp_path / "f.json").write_bytes(content)
    with pytest.raises(ValidationError):
        kind[2](tmp_path / "f.json")


def test_only_a_state_file_may_be_missing(tmp_path):
    assert drift.load_alert_state(tmp_path / "none") == drift.DriftAlertState()
    for load in drift.load_snapshot, drift.load_report:
        with pytest.raises(FileNotFoundError):
            load(tmp_path / "none")


def test_the_default_state_path():
    assert drift.default_state_path(Path("a/b.v1.json")) == Path("a/b.v1.drift-state.json")


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("name", "text", "items"),
    [("i.JSON", '[" é ",\n""]', [" é ", ""]), ("i.txt", " é \n\n[1]\n", ["é", "[1]"])],
)
def test_retrieval_items(name, text, items, encoding, tmp_path):
    (tmp_path / name).write_text(text, encoding, newline="\r\n")
    assert drift.load_retrieval_items(tmp_path / name) == items


@pytest.mark.parametrize("text", ["[1]", '{"a": "b"}', '"a"', "[", ""])
def test_retrieval_items_that_are_no_list_of_strings(text, tmp_path):
    (tmp_path / "i.json").write_text(text)
    with pytest.raises(ValueError, match="list of strings"):
        drift.load_retrieval_items(tmp_path / "i.json")


def test_the_files_of_0_6_load():
    formats = Path(__file__).parents[1] / "formats"
    old = drift.load_snapshot(formats / "drift-snapshot-0.6.json")
    theirs = drift.load_report(formats / "drift-report-0.6.json")
    now = drift.DriftSnapshot.create(
        name="n", prompt_text="a\nc", model_name="m2", output_text="a c", retrieval_items=["X"]
    )
    ours = drift.compare_snapshots(old, now)
    for mine, other in zip(ours.findings, theirs.findings, strict=True):
        assert mine.model_dump() == other.model_dump() | {"score": pytest.approx(other.score)}
    assert drift.load_alert_state(formats / "drift-state-0.6.json").last_emitted_at
