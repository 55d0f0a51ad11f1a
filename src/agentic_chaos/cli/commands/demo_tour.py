"""What the tour does and says. Every figure in it comes from the searches that it runs."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import typer

from agentic_chaos.chaos.faults.interruptions import KILLS
from agentic_chaos.cli.output.exploration import print_exploration, print_found, totals
from agentic_chaos.cli.output.progress import Progress
from agentic_chaos.cli.output.run import print_timeline
from agentic_chaos.cli.output.terminal import say, table
from agentic_chaos.demo.setting import PAYMENT, Setting, setting
from agentic_chaos.export.schema import Exploration, Finding
from agentic_chaos.search import api, folder
from agentic_chaos.support.files import check_writable
from agentic_chaos.support.text import counted

_SHOWN = {
    "wrong_side_effect": "output_truncated",
    "duplicate_side_effect": "timeout_after_commit",
    "silent_wrong": "output_truncated",
}
"""The kinds that the tour explains, each with the fault that is easiest to follow."""
_REPLAYED = "duplicate_side_effect"


class _Bar(Progress):
    def note(self, text: str) -> None:
        """The tour does the talking."""


def tour(out: Path) -> bool:
    """Whether it went as it should."""
    report = out / "fragile" / "report.html"
    check_writable(report)
    if out.parent == Path(folder.DEFAULT_OUT):
        folder.make_ignored(out.parent)
    folder.make_ignored(out)
    say("Two agents pay an invoice through a bank's API. With no fault, both get it right.")
    say("The model and the bank run on this machine, so no key is used and nothing leaves it.")
    with setting("fragile", out) as fragile, setting("sound", out) as sound:
        _heading(
            "1. explore records one run of the fragile agent, then tries every fault at every call"
        )
        found = _explore(fragile, out / "fragile")
        # The agents keep no files, so there is nothing to put back where trials share them.
        undo = {} if found.sandbox == "private" else {"allow_effects": True, "reset": "exit 0"}
        surprises = [
            *_show_fragile(fragile, found, out / "fragile"),
            *_show_kills(fragile, out / "fragile", undo),
            *_show_sound(sound, out / "sound", undo),
        ]
        surprises += _show_ledgers(fragile, sound)
    say()
    table([("Fragile agent", fragile.source), ("Sound agent", sound.source), ("Report", report)])
    say()
    for surprise in surprises:
        say(f"The tour went wrong. {surprise}", tag="failed")
    if not surprises:
        say("Now try yours: agentic-chaos explore -- python agent.py")
    return not surprises


def _show_fragile(agent: Setting, found: Exploration, out: Path) -> Iterator[str]:
    shown = {kind: first for kind in _SHOWN if (first := _clearest(kind, found))}
    for finding in shown.values():
        print_found(finding, found)
    say()
    if others := [each.kind for each in found.findings if each not in shown.values()]:
        say(f"The report has {len(others)} more: {', '.join(dict.fromkeys(others))}.")
    say(totals(found))
    say(found.reason, tag=found.verdict)
    yield from (f"The fragile agent showed no {kind}." for kind in _SHOWN if kind not in shown)
    if _REPLAYED in shown:
        yield from _show_replay(agent, shown[_REPLAYED], out)


def _show_replay(agent: Setting, finding: Finding, out: Path) -> Iterator[str]:
    _heading(f"2. replay {finding.schedule} shows one of those trials again")
    result = api.replay(finding.schedule, agent.command, out=out, cwd=agent.cwd)
    if trial := result.trial:
        say()
        print_timeline(trial.timeline, trial.ending, err=False)
        say(f"\nThe agent said: {trial.stdout.strip()}")
    for symptom in result.findings:
        say(f"{symptom.kind}: {symptom.detail}", tag=symptom.severity)
    if all(symptom.kind != finding.kind for symptom in result.findings):
        yield f"The replay showed no {finding.kind}. {result.reason}"


def _show_kills(agent: Setting, searched: Path, undo: Mapping[str, Any]) -> Iterator[str]:
    _heading("3. With --resume, it is killed at every call and started again")
    options = {"faults": KILLS, "recording": searched / folder.RECORDING, **undo}
    found = _explore(
        agent, searched.with_name("killed"), resume=shlex.join(agent.command), **options
    )
    for finding in found.findings:
        print_found(finding, found)
    if all(finding.kind != _REPLAYED for finding in found.findings):
        yield f"The kills showed no {_REPLAYED}. {found.reason}"


def _show_sound(agent: Setting, out: Path, undo: Mapping[str, Any]) -> Iterator[str]:
    _heading("4. The sound agent meets the same faults and kills")
    found = _explore(agent, out, resume=shlex.join(agent.command), **undo)
    if found.verdict == "passed" and not found.findings:
        say(f"\n{totals(found)}")
        say(found.reason, tag=found.verdict)
    else:
        print_exploration(found, out, None)
        yield "The sound agent did not come out clean."


def _show_ledgers(*agents: Setting) -> Iterator[str]:
    _heading("5. Trials are answered from the recording, so only the recorded run really paid")
    say()
    for agent in agents:
        paid = ", ".join(f"{each['amount']} from {each['account']}" for each in agent.ledger)
        count = counted(len(agent.ledger), "payment")
        say(f"  The bank's ledger after the search of {agent.source.name}: {count}, {paid}")
        if agent.ledger != [PAYMENT]:
            yield f"The search of {agent.source.name} did not pay exactly once."


def _explore(agent: Setting, out: Path, **options: Any) -> Exploration:
    with _Bar() as bar:
        found = api.explore(agent.command, out=out, cwd=agent.cwd, observer=bar, **options)
    if found.interrupted:
        raise KeyboardInterrupt
    return found


def _clearest(kind: str, found: Exploration) -> Finding | None:
    alike = (finding for finding in found.findings if finding.kind == kind)
    return min(alike, key=lambda each: not each.schedule.endswith(_SHOWN[kind]), default=None)


def _heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)
