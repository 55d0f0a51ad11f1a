"""Reports as single HTML files that load nothing, and run no script but their own."""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from agentic_chaos.export.grid import fault_summary, page_data
from agentic_chaos.export.overview import Document, Overview, overview_of, percent
from agentic_chaos.support.text import counted, printable
from agentic_chaos.support.version import __version__

_WORST_FIRST = ("failed", "inconclusive", "passed")


class IndexEntry(NamedTuple):
    name: str
    verdict: str
    reason: str
    link: str = ""
    calls: int = 0
    faults: int = 0


def render_html(document: Document) -> str:
    """The page for an `explore.json` or a saved report. Raises UsageError if it is damaged."""
    return render_page(overview_of(document))


def render_page(overview: Overview) -> str:
    data = page_data(overview)
    # With no "<" in it, nothing can end the script element or open a comment there.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    marks = Counter(trial[1] for trial in data["trials"])
    page = _environment().get_template("report.html")
    return page.render(report=overview, data=Markup(embedded), marks=marks)


def render_index(entries: Sequence[IndexEntry]) -> str:
    """A page that links to many reports, worst first."""
    ranked = sorted(entries, key=lambda entry: (_WORST_FIRST.index(entry.verdict), entry.name))
    verdict = ranked[0].verdict if ranked else "inconclusive"
    tally = Counter(entry.verdict for entry in entries)
    page = _environment().get_template("index.html")
    return page.render(entries=ranked, verdict=verdict, tally=tally)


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
    style, script = _asset("report.css"), _asset("report.js")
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
