"""`agentic-chaos drift`: save a snapshot, and compare another with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from agentic_chaos import drift
from agentic_chaos.cli.commands.options import Save, grouped, option
from agentic_chaos.cli.commands.script_options import refusing_bad_input
from agentic_chaos.cli.output.terminal import say
from agentic_chaos.support import checks
from agentic_chaos.support.errors import UsageError, first_problem
from agentic_chaos.support.files import check_outputs

if TYPE_CHECKING:
    from agentic_chaos.drift.models import DriftSnapshot

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    help="Notice when a prompt, model, output or retrieved set has changed.",
)

DRIFT, INCONCLUSIVE = 2, 3


class Inputs(NamedTuple):
    recording: Annotated[
        Path | None,
        option("Inputs", "Take the prompt, model, fingerprint and output from this.", "FILE"),
    ] = None
    prompt_text: Annotated[str | None, option("Inputs", "The prompt.", "TEXT")] = None
    prompt_file: Annotated[Path | None, option("Inputs", "The prompt, in a file.", "FILE")] = None
    output_text: Annotated[str | None, option("Inputs", "The answer.", "TEXT")] = None
    output_file: Annotated[Path | None, option("Inputs", "The answer, in a file.", "FILE")] = None
    retrieval_item: Annotated[
        list[str] | None, option("Inputs", "A retrieved item. Repeatable.", "TEXT")
    ] = None
    retrieval_file: Annotated[
        Path | None, option("Inputs", "Retrieved items: one a line, or a .json list.", "FILE")
    ] = None
    model: Annotated[str | None, option("Inputs", "The model's name.", "NAME", "--model")] = None
    model_fingerprint: Annotated[str | None, option("Inputs", "Its build or version.", "ID")] = None
    embedding_model: Annotated[str | None, option("Inputs", "The embedding model.", "NAME")] = None

    @property
    def files(self) -> list[Path | None]:
        return [self.recording, self.prompt_file, self.output_file, self.retrieval_file]

    def snapshot(self, name: str) -> "DriftSnapshot":
        """A direct value outranks its file, which outranks the recording."""
        from agentic_chaos.drift.storage import load_text

        values: dict[str, Any] = {}
        if self.recording:
            from agentic_chaos.drift.recorded import recorded_inputs

            values |= recorded_inputs(self.recording)
        given = {
            "prompt_text": self.prompt_text,
            "output_text": self.output_text,
            "retrieval_items": self.retrieval_item or None,
            "model_name": self.model,
            "model_fingerprint": self.model_fingerprint,
            "embedding_model": self.embedding_model,
        }
        for field, path, load in (
            ("prompt_text", self.prompt_file, load_text),
            ("output_text", self.output_file, load_text),
            ("retrieval_items", self.retrieval_file, drift.load_retrieval_items),
        ):
            if path and given[field] is None:
                with _blaming(f"read the {field.partition('_')[0]} file", path):
                    values[field] = load(path)
        values |= {field: value for field, value in given.items() if value is not None}
        return drift.DriftSnapshot.create(name=name, **values)


@app.command("snapshot")
@grouped
def take_snapshot(
    name: Annotated[str, option("Output", "What the snapshot is of.", "NAME", "--name")],
    save: Annotated[Path, option("Output", "Save the snapshot as JSON.", "FILE")],
    inputs: Inputs,
) -> None:
    """Save a baseline to compare with later."""
    with refusing_bad_input():
        check_outputs([save], inputs.files)
        snapshot = inputs.snapshot(name)
        with _blaming("write", save):
            drift.save_snapshot(save, snapshot)
    say(f"Saved drift snapshot to {save}")


@app.command()
@grouped
def compare(
    baseline: Annotated[Path, typer.Argument(metavar="BASELINE", help="A saved snapshot.")],
    inputs: Inputs,
    snapshot: Annotated[
        Path | None, option("Inputs", "A saved snapshot, in place of the other inputs.", "FILE")
    ] = None,
    output_distance_threshold: Annotated[
        float, option("Judging", "The output has drifted at this distance.", "0-1")
    ] = 0.18,
    retrieval_distance_threshold: Annotated[
        float, option("Judging", "The retrieved set has drifted at this distance.", "0-1")
    ] = 0.4,
    name: Annotated[
        str | None,
        option("Output", "The report's name. Default: the baseline's.", "NAME", "--name"),
    ] = None,
    save: Save = None,
    state_path: Annotated[
        Path | None, option("Repeats", "What was last reported. Default: beside BASELINE.", "FILE")
    ] = None,
    emit_only_on_change: Annotated[
        bool,
        option(
            "Repeats", "Report the same drift once.", None, "--emit-only-on-change/--emit-always"
        ),
    ] = True,
    cooldown_minutes: Annotated[
        int, option("Repeats", "With --emit-always, the wait between reports.", "N")
    ] = 1440,
) -> None:
    """Compare with a baseline. Exits 2 on drift, and 3 if there is nothing to compare."""
    from agentic_chaos.cli.output.drift import print_drift

    checks.share("--output-distance-threshold", output_distance_threshold)
    checks.share("--retrieval-distance-threshold", retrieval_distance_threshold)
    checks.count("--cooldown-minutes", cooldown_minutes)
    with refusing_bad_input():
        if not baseline.exists():
            raise UsageError(f"Baseline snapshot not found: {baseline}")
        before = _load_snapshot(baseline)
        report = drift.compare_snapshots(
            before,
            _load_snapshot(snapshot) if snapshot else inputs.snapshot(name or before.name),
            output_distance_threshold=output_distance_threshold,
            retrieval_distance_threshold=retrieval_distance_threshold,
        )
        if not report.findings:
            say("No comparable drift signals were provided.")
            raise typer.Exit(INCONCLUSIVE)
        print_drift(report)

        state_path = state_path or drift.default_state_path(baseline)
        with _blaming("read the state file", state_path):
            state = drift.load_alert_state(state_path)
        if drift.should_emit_report(
            report,
            state,
            cooldown_minutes=cooldown_minutes,
            emit_only_on_change=emit_only_on_change,
        ):
            check_outputs([save, state_path], [baseline, snapshot, *inputs.files])
            # The report first: if it cannot be saved, the next run must not suppress it.
            if save:
                with _blaming("write", save):
                    drift.save_report(save, report)
                say(f"Saved drift report to {save}")
            with _blaming("write", state_path):
                drift.save_alert_state(state_path, drift.update_alert_state(report))
        else:
            say(f"Suppressed unchanged drift report. The last one is noted in {state_path}")
    raise typer.Exit(DRIFT if report.has_drift else 0)


def _load_snapshot(path: Path) -> "DriftSnapshot":
    with _blaming("read the snapshot", path):
        return drift.load_snapshot(path)


@contextmanager
def _blaming(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot {action} {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"Cannot {action} {path}: it is not UTF-8 or UTF-16 text.") from error
    except ValueError as error:
        raise UsageError(f"Cannot {action} {path}: {first_problem(error)}") from error
