"""`explore` and `replay`, for Python callers and for the commands of those names."""

import json
import os
import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from agentic_chaos.chaos.choosing import explored_by_default
from agentic_chaos.chaos.fault_plan import parse_fault_names
from agentic_chaos.chaos.faults.registry import fault_named
from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.recording.file import Recording
from agentic_chaos.search import regression_tests
from agentic_chaos.search.conclusion import conclude
from agentic_chaos.search.plan import singles
from agentic_chaos.search.results import Exploration, load_accepted
from agentic_chaos.search.search import Observer, Search
from agentic_chaos.search.settings import Extent, Settings, Unexplorable, shell_line
from agentic_chaos.search.sites import openings
from agentic_chaos.search.trial import Order, Runner, Trial
from agentic_chaos.search.workbench import Workbench, workbench
from agentic_chaos.support.checks import require_positive
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import StrPath, check_writable, write_whole
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.text import counted
from agentic_chaos.trials.cluster.connecting import connect
from agentic_chaos.trials.findings import EXIT_CODES, SEVERITIES, Symptom
from agentic_chaos.trials.pool import Pool, all_cores

DEFAULT_OUT = ".agentic-chaos"
RECORDING_NAME = "recording.jsonl"

Command = str | Sequence[StrPath]

_LONG_SEARCH_SECONDS = 120


class Replay(NamedTuple):
    verdict: str
    """"failed" for a finding of any severity."""
    findings: list[Symptom]
    reason: str
    """Why it could not be judged to its end, if it could not."""
    trial: Trial | None = None

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


def explore(
    command: Command,
    *,
    faults: str | Sequence[str] | None = None,
    depth: int = 1,
    max_trials: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    fail_on: str = "medium",
    accept: StrPath | None = None,
    out: StrPath = DEFAULT_OUT,
    recording: StrPath | None = None,
    write_tests: StrPath | None = None,
    cwd: StrPath | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> Exploration:
    """Try every fault at every call of `command`. `options` are the fields of `Settings`.

    Bad input raises ValueError before anything runs. Ctrl-C returns the results so far.
    """
    started, observer = time.monotonic(), observer or Observer()
    settings, extent = Settings.of(**options), _extent(faults, depth, max_trials)
    agent = settings.agent(_words(command), None if cwd is None else os.fspath(cwd))
    places = all_cores() if jobs is None else jobs
    require_positive(places, "--jobs")
    if fail_on.lower() not in SEVERITIES:
        raise UsageError(f"--fail-on must be high, medium or low, not '{fail_on}'.")
    accepted = set() if accept is None else load_accepted(accept)
    kept = None if recording is None else Recording.load(recording)
    tests = None if write_tests is None else Path(write_tests)
    # Tests need a recording that git does not ignore.
    lasting = Path(recording) if recording else tests and tests.with_suffix(".recording.jsonl")
    for path in filter(None, (Path(out, "explore.json"), Path(out, "report.html"), tests)):
        check_writable(path)
    if tests:
        regression_tests.check_replaceable(tests)
    folder = output_folder(out)

    redactor = Redactor(agent.environment())
    found = Exploration("inconclusive", "", [], fail_on=fail_on.lower())
    # A kept recording must not give way to another agent's in the output folder, nor replace it.
    save_to = (
        [Path(recording)] if recording else [folder / RECORDING_NAME, *filter(None, [lasting])]
    )
    if recording and not (folder / RECORDING_NAME).exists():
        save_to.append(folder / RECORDING_NAME)
    try:
        with ExitStack() as stack:
            remote = None
            if cluster is not None:
                remote = stack.enter_context(connect(cluster, agent, observer.note))
            work = stack.enter_context(workbench(agent, settings, kept, save_to, observer))
            redactor = work.bench.stage.launcher.redactor
            where = ["--recording", os.fspath(recording)] if recording else []
            if not recording and os.fspath(out) != DEFAULT_OUT:
                where = ["--out", os.fspath(out)]
            rest = [*where, *settings.flags(), "--", *agent.command]
            rest = redactor.words(rest)

            def replay_line(schedule: str) -> str:
                return shell_line(["agentic-chaos", "replay", schedule, *rest])

            calibrated = work.calibrated
            sites = openings(calibrated.played, extent.faults, work.bench.anchored, {})
            # Trials that really write files must not overlap beyond what --jobs allows.
            lend = not (settings.allow_effects and places == 1)
            runner: Runner = Pool(work.bench.run, places, lend=lend)
            if remote:
                from agentic_chaos.search.remote import cluster_runner

                runner = stack.enter_context(cluster_runner(remote, work, settings, jobs, lend))
            _announce(work, len(singles(sites)[:max_trials]), runner.places, observer)
            search = Search(runner, sites, extent, accepted, observer)
            try:
                search.run()
            except KeyboardInterrupt:
                found = found._replace(interrupted=True)
            found = conclude(search, work, sites, replay_line, found)
    except Unexplorable as obstacle:
        found = found._replace(reason=str(obstacle))
    except KeyboardInterrupt:
        found = found._replace(reason="The search was interrupted.", interrupted=True)
    shown = redactor.words(agent.command)
    found = found._replace(command=shown, seconds=round(time.monotonic() - started, 3))
    _save(found, folder)
    if tests and lasting and found.findings:
        chosen = redactor.json(settings.chosen())
        regression_tests.write_tests(tests, found.findings, shown, chosen, agent.cwd, lasting)
    return found


def replay(
    schedule: str,
    command: Command,
    *,
    out: StrPath = DEFAULT_OUT,
    recording: StrPath | None = None,
    cwd: StrPath | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> Replay:
    """One trial of an earlier search again, from its recording. `options` are as for `explore`."""
    parsed = Schedule.parse(schedule)
    for name in parsed.fault_names:
        fault_named(name)
    # Warming a process up costs more than the two or three runs that it would serve.
    settings = Settings.of(**options)._replace(no_fork=True)
    agent = settings.agent(_words(command), None if cwd is None else os.fspath(cwd))
    path = Path(out, RECORDING_NAME) if recording is None else Path(recording)
    if recording is None and not path.exists():
        raise UsageError(
            f"There is no recording at {path}. Run explore first, or give --recording."
        )
    try:
        with workbench(
            agent, settings, Recording.load(path), [path], observer or Observer()
        ) as work:
            trial = work.bench.run(Order(parsed, whole_output=True))
    except Unexplorable as obstacle:
        return Replay("inconclusive", [], str(obstacle))
    verdict = "passed" if trial.outcome in ("right", "stopped") else trial.outcome
    return Replay(verdict, trial.symptoms, trial.reason, trial)


def _save(found: Exploration, folder: Path) -> None:
    from agentic_chaos.export.html import render_html

    document = found.as_json()
    write_whole(folder / "explore.json", json.dumps(document) + "\n")
    write_whole(folder / "report.html", render_html(document))


def _words(command: Command) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else [os.fspath(w) for w in command]


def _extent(faults: str | Sequence[str] | None, depth: int, max_trials: int | None) -> Extent:
    if depth not in (1, 2):
        raise UsageError(f"--depth must be 1 or 2, not {depth}.")
    if max_trials is not None:
        require_positive(max_trials, "--max-trials")
    if faults is None:
        names = explored_by_default()
    else:
        names = parse_fault_names(faults if isinstance(faults, str) else ",".join(faults))
    return Extent(tuple(names), depth, max_trials)


def output_folder(out: StrPath) -> Path:
    folder = Path(out)
    # A folder that the user already keeps things in is theirs to ignore or not.
    if not folder.exists() or not any(folder.iterdir()):
        write_whole(folder / ".gitignore", "*\n")
    return folder


def _announce(work: Workbench, trials: int, places: int, observer: Observer) -> None:
    calibrated, limit = work.calibrated, work.live.limit
    live = f"At most {counted(limit, 'call')} will go" if limit else "No call will go"
    calls = counted(len(calibrated.played.facts), "call")
    observer.note(f"{calls}, {counted(trials, 'trial')}. {live} to the real model.")
    if calibrated.unforked and calibrated.unforked != "--no-fork":
        observer.note(f"Each trial starts afresh: {calibrated.unforked}.")
    estimate = trials * calibrated.played.ending.real_seconds / places
    if estimate > _LONG_SEARCH_SECONDS:
        observer.note(
            f"This will take about {counted(round(estimate / 60), 'minute')}. --max-trials N "
            "shortens it, and covers every fault and every kind of call first."
        )
