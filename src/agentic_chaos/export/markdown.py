"""A summary that reads well both in a terminal and as a GitHub job summary."""

import re
from collections.abc import Iterator, Sequence

from agentic_chaos.export.overview import Overview, percent
from agentic_chaos.export.schema import Finding, Repeats, SourceLine
from agentic_chaos.support.text import excerpt

# GitHub drops a summary of more than 1 MiB.
_MAX_LISTED = 30
_MAX_SCHEDULES = 6
_MAX_CHARACTERS = 1000
_MAX_COMMAND_CHARACTERS = 8000
_MAX_BYTES = 1_000_000

# Text that no dialect of Markdown reads as markup, a link, a mention or an emoji.
_PLAIN = re.compile(
    r"""(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|[ ,;'"()/%?=+-]|[.:](?![^ )])|(?<=\d)\.(?=\d))*"""
)


def render_markdown(overview: Overview) -> str:
    """Starts and ends at a block's edge, so that summaries can be appended to each other."""
    blocks, size = [], 0
    for block in _blocks(overview):
        size += len(block.encode()) + 2
        if size > _MAX_BYTES:
            blocks.append("The HTML report has the rest.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n\n"


def _blocks(overview: Overview) -> Iterator[str]:
    yield f"## {overview.verdict.capitalize()}: {_code(overview.subject)}"
    yield f"**Why:** {_text(overview.reason)}"
    figures = [*overview.figures, *([("Date", overview.date)] if overview.date else [])]
    if figures:
        yield " · ".join(f"{name}: {value}" for name, value in figures)
    for finding in overview.findings[:_MAX_LISTED]:
        yield from _finding(finding, overview.notes_on(finding))
    if len(overview.findings) > _MAX_LISTED:
        yield f"The HTML report has {len(overview.findings) - _MAX_LISTED:,} more findings."
    verdicts = [f"{c.status}: {_code(c.contract)}, {_text(c.message)}" for c in overview.contracts]
    yield from _list("Contracts", verdicts)
    if overview.repeats:
        yield from _repeats(overview.repeats)
    elif overview.kind == "run" and overview.replay:
        yield f"Repeat it with {_code(overview.replay, _MAX_COMMAND_CHARACTERS)}."
    doubts = overview.doubts_by_reason().items()
    yield from _list("Could not be judged", [f"{_some(at)}: {_text(why)}" for why, at in doubts])
    yield from _list("What this covers", [f"{name}: {_text(t)}" for name, t in overview.covered])
    yield from _list("What this does not show", [f"Note: {_text(c)}" for c in overview.caveats])


def _finding(finding: Finding, notes: Sequence[str]) -> Iterator[str]:
    where = f" at {_code(finding.where)}" if finding.where else ""
    heading = f"### {finding.severity.capitalize()}: {_code(finding.kind)}{where}"
    yield heading + "".join(f" ({note})" for note in notes)
    fields = {
        "Injected": finding.schedule and _code(finding.schedule),
        "Result": _text(finding.detail),
        "Also by": _some(finding.also),
        "Fix": _text(finding.advice),
    }
    items = [f"- {name}: {value}" for name, value in fields.items() if value]
    for name, lines in (("Called from", finding.frames), ("See also", finding.lines)):
        items += [f"- {name}:", *map(_source, lines[:_MAX_LISTED])] if lines else []
    yield "\n".join(items)
    if 0 < len(finding.replay) <= _MAX_COMMAND_CHARACTERS:
        fence = _fence(finding.replay, 3)
        yield f"{fence}sh\n{finding.replay}\n{fence}"


def _source(line: SourceLine) -> str:
    parts = _code(line.where), line.code and _code(line.code), line.note and f"({_text(line.note)})"
    return "  - " + " ".join(filter(None, parts))


def _repeats(repeats: Repeats) -> Iterator[str]:
    if repeats.pass_k:
        yield " · ".join(f"pass^{_text(k)}: {percent(p)}" for k, p in repeats.pass_k.items())
        yield "pass^k is the chance that k trials in a row all pass."
    by_fault = [
        f"{_code(each.fault)}: {each.passed:,} of {each.trials:,} passed"
        + (f" ({' to '.join(map(percent, each.interval))})" if each.interval else "")
        for each in repeats.by_fault
    ]
    yield from _list("By fault", by_fault)
    not_passed = [
        f"Trial {each.number} {each.outcome}"
        + (f" with {_code(f'--at {each.schedule}')}" if each.schedule else "")
        + f": {_text(each.reason)}"
        for each in repeats.each
        if each.outcome in ("failed", "inconclusive")
    ]
    yield from _list("Trials that did not pass", not_passed)


def _list(title: str, items: Sequence[str]) -> Iterator[str]:
    """No item may start with other people's text, which could open a block there."""
    if items:
        more = [f"and {len(items) - _MAX_LISTED:,} more"] if len(items) > _MAX_LISTED else []
        yield f"### {title}"
        yield "\n".join(f"- {item}" for item in (*items[:_MAX_LISTED], *more))


def _some(schedules: Sequence[str]) -> str:
    more = len(schedules) - _MAX_SCHEDULES
    listed = " ".join(map(_code, schedules[:_MAX_SCHEDULES]))
    return f"{listed} and {more:,} more" if more > 0 else listed


def _text(text: str) -> str:
    # Backslashes would not stop GitHub from making links and mentions. A code span does.
    line = excerpt(text, _MAX_CHARACTERS)
    return line if _PLAIN.fullmatch(line) else _code(line)


def _code(text: str, limit: int = _MAX_CHARACTERS) -> str:
    line = excerpt(text, limit) or " "
    fence, space = _fence(line, 1), " " if "`" in line else ""
    return f"{fence}{space}{line}{space}{fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
