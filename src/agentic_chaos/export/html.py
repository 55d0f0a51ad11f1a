"""Reports as single HTML files that load nothing, and run no script but their own."""

import json
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timezone
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from agentic_chaos.export.grid import fault_summary
from agentic_chaos.export.overview import Document, Overview, date_of, overview_of, percent
from agentic_chaos.export.page_data import page_data
from agentic_chaos.support.text import counted, printable
from agentic_chaos.support.version import __version__

_WORST_FIRST = ("failed", "inconclusive", "xpassed", "xfailed", "passed", "skipped")
# They share one scope, in this order.
_SCRIPTS = ("dom", "data", "diff", "conversation", "trial", "grid", "navigation", "start")


class IndexEntry(NamedTuple):
    name: str
    verdict: str
    """One of ours, or pytest's "xfailed", "xpassed" or "skipped"."""
    reason: str
    link: str = ""
    calls: int = 0
    faults: int = 0


def render_html(document: Document) -> str:
    """The page for an `explore.json` or a saved report. Raises UsageError if it is damaged."""
    return render_page(overview_of(document))


def render_page(overview: Overview, entry: IndexEntry | None = None) -> str:
    """With its `entry`, the page agrees with the index beside it, and links back to that."""
    data = page_data(overview)
    # With no "<" in it, nothing can end the script element or open a comment there.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    marks = Counter(trial[1] for trial in data["trials"])
    page = _environment().get_template("report.html")
    return page.render(report=overview, data=Markup(embedded), marks=marks, entry=entry)


def render_index(entries: Sequence[IndexEntry]) -> str:
    """A page that links to many reports, worst first."""
    ranked = sorted(entries, key=lambda entry: (_WORST_FIRST.index(entry.verdict), _natural(entry)))
    tally = Counter(entry.verdict for entry in ranked)
    undecided = tally["inconclusive"] or tally["skipped"] == len(entries)
    verdict = "failed" if tally["failed"] else "inconclusive" if undecided else "passed"
    page = _environment().get_template("index.html")
    figures = [(word.capitalize(), count) for word, count in tally.items()]
    figures.append(("Faults fired", sum(entry.faults for entry in entries)))
    date = date_of(datetime.now(timezone.utc))
    return page.render(entries=ranked, verdict=verdict, figures=figures, date=date)


def _natural(entry: IndexEntry) -> str:
    """Sorts test_2 before test_10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), entry.name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    style = _asset("report.css")
    script = Markup("\n").join(_asset(f"script/{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; style-src {_allowing(style)}; script-src {_allowing(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    environment.globals.update(style=style, script=script, policy=policy, version=__version__)
    environment.filters.update(
        counted=counted, percent=percent, printable=printable, fault_summary=fault_summary
    )
    return environment


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "page" / name).read_text(encoding="utf-8"))


def _allowing(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
