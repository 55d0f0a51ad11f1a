"""`agentic-chaos report`: a stored result in other formats."""

import os
from datetime import datetime, timezone
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agentic_chaos.cli.commands.options import grouped, option
from agentic_chaos.cli.output.terminal import say
from agentic_chaos.support import files
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.text import counted

if TYPE_CHECKING:
    from agentic_chaos.export.overview import Overview

app = typer.Typer(add_completion=False)


@app.command()
@grouped
def report(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="An explore.json, or a report from --save.")
    ],
    html: Annotated[Path | None, option("Output", "Write one HTML page.", "FILE")] = None,
    junit: Annotated[Path | None, option("Output", "Write JUnit XML.", "FILE")] = None,
    markdown: Annotated[Path | None, option("Output", "Write the summary.", "FILE")] = None,
    aios: Annotated[Path | None, option("Output", "Write an AIOS run artifact.", "FILE")] = None,
    otlp: Annotated[
        str | None, option("Output", "Send spans to this OTLP/HTTP receiver.", "URL")
    ] = None,
    contracts: Annotated[
        Path | None, option("Input", "Its contracts' verdicts, from --save-contracts.", "FILE")
    ] = None,
) -> None:
    """Turn a stored result into HTML, JUnit XML, AIOS or spans. By default, print a summary."""
    from agentic_chaos.export.html import render_page
    from agentic_chaos.export.junit import render_junit
    from agentic_chaos.export.markdown import render_markdown
    from agentic_chaos.export.overview import overview_of

    outputs = [path for path in (html, junit, markdown, aios) if path]
    files.check_outputs(outputs, [file, contracts])
    if otlp is not None:
        from agentic_chaos.export.otlp import send_spans, traces_endpoint

        traces_endpoint(otlp)
    document = _load(file)
    if contracts:
        document["contracts"] = _load_verdicts(contracts, document, file)
    overview = overview_of(document, f"The report {file}")
    saved = datetime.fromtimestamp(os.path.getmtime(file), timezone.utc)
    for path, render in ((html, render_page), (junit, render_junit), (markdown, render_markdown)):
        if path:
            files.write_whole(path, render(overview))
    if aios:
        files.write_json(aios, _aios(document, overview, saved, f"The report {file}"))
    for path in outputs:
        say(f"Wrote {path}", err=True)
    if otlp is not None:
        say(f"Sent {counted(send_spans(overview, otlp, saved), 'span')}.", err=True)
    elif not outputs:
        typer.echo(render_markdown(overview).encode(), nl=False)


def _load(file: Path) -> dict[str, Any]:
    from agentic_chaos.export.schema import SEARCH_FORMAT, is_exploration
    from agentic_chaos.models.report import FORMAT as REPORT_FORMAT

    source, document = f"The report {file}", files.read_json(file, "report")
    if not (isinstance(document, dict) and (is_exploration(document) or "start_time" in document)):
        raise UsageError(f"{source} is neither an explore.json nor a report from --save.")
    if is_exploration(document):
        files.check_format(document.get("format"), SEARCH_FORMAT, source)
    else:  # Reports from before 0.7 have no format version.
        files.check_format(document.get("format", REPORT_FORMAT), REPORT_FORMAT, source)
    return document


def _load_verdicts(path: Path, document: dict[str, Any], file: Path) -> list[Any]:
    from agentic_chaos.export import schema

    source = f"The contracts file {path}"
    verdicts = schema.read(schema.Verdicts, files.read_json(path, "contracts file"), source)
    if verdicts.report_id != document.get("id"):
        raise UsageError(f"{source} judges another report than {file}.")
    return verdicts.results


def _aios(
    document: dict[str, Any], overview: "Overview", saved: datetime, source: str
) -> dict[str, Any]:
    from agentic_chaos.export.aios import to_aios_run
    from agentic_chaos.export.search_as_report import search_as_report
    from agentic_chaos.models.report import ChaosReport

    if overview.kind == "explore":
        status = "cancelled" if document.get("interrupted") else "completed"
        return to_aios_run(search_as_report(overview, saved), status=status)
    session = ChaosReport.from_data(document, source)
    return to_aios_run(session, status="failed" if session.unhandled_error else "completed")
