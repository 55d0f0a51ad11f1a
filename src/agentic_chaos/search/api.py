"""`explore` and `replay`, for Python callers and for the commands of those names."""

import os
import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.faults.interruptions import KILLS
from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.export import schema
from agentic_chaos.process.agent import Agent
from agentic_chaos.recording.commands import require_same_command
from agentic_chaos.recording.file import Recording
from agentic_chaos.search import folder, regression_tests
from agentic_chaos.search.accepted import Accepted, load_accepted
from agentic_chaos.search.calibration import Stale
from agentic_chaos.search.clean_run import Unexplorable
from agentic_chaos.search.plan import at_same_call
from agentic_chaos.search.preparation import Preparation, prepared
from agentic_chaos.search.search import Extent
from agentic_chaos.search.searches import search_all
from agentic_chaos.search.trial import Order, Trial, may_skip_fallback
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import StrPath, check_writable
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.text import shell_line
from agentic_chaos.trials.cluster.connecting import connect
from agentic_chaos.trials.observer import Observer
from agentic_chaos.trials.settings import Settings, severity_named
from agentic_chaos.verdict.judge import Symptom

Command = str | Sequence[StrPath]


class Replay(NamedTuple):
    verdict: schema.Verdict
    """"failed" for a finding of any severity."""
    findings: list[Symptom]
    reason: str
    """Why it could not be judged to its end, if it could not."""
    trial: schema.Trial | None = None

    @property
    def exit_code(self) -> int:
        return schema.EXIT_CODES[self.verdict]


def explore(
    command: Command,
    *,
    faults: str | Sequence[str] | None = None,
    depth: int = 1,
    exhaustive: bool = False,
    max_trials: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    fail_on: str = "medium",
    accept: StrPath | None = None,
    out: StrPath = folder.DEFAULT_OUT,
    recording: StrPath | None = None,
    write_tests: StrPath | None = None,
    stdin: str | bytes | int = b"",
    cwd: StrPath | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> schema.Exploration:
    """Try every fault at every call of `command`. `options` are the fields of `Settings`.

    `stdin` is the agent's input, or a descriptor to read that from.
    Bad input raises ValueError before anything runs. Ctrl-C returns the results so far.
    """
    observer, settings = observer or Observer(), Settings.of(**options)
    accepted = Accepted() if accept is None else load_accepted(accept)
    least = severity_named(fail_on)
    extent = Extent.of(faults, depth, max_trials, jobs, cluster, least, accepted, exhaustive)
    _require_resume(extent.faults, settings)
    piped = stdin.encode() if isinstance(stdin, str) else stdin
    agent = _agent(command, cwd, settings)._replace(stdin=piped)
    given, tests = (None if path is None else Path(path) for path in (recording, write_tests))
    kept = Recording.load(given) if given else None
    for path in filter(None, (Path(out, folder.RESULT), Path(out, folder.PAGE), tests)):
        check_writable(path)
    if tests:
        regression_tests.check_replaceable(tests)
    # Tests need a recording that git does not ignore.
    lasting = given or (tests and tests.with_suffix(".recording.jsonl"))
    elsewhere = [] if os.fspath(out) == folder.DEFAULT_OUT else ["--out", os.fspath(out)]
    finding_it = ["--recording", os.fspath(recording)] if recording else elsewhere

    folder.make_ignored(Path(out))
    with folder.locked(Path(out), observer.note):
        save_to = folder.recording_paths(Path(out), given, lasting)
        found, redactor = _search(agent, settings, extent, kept, save_to, finding_it, observer)
        folder.save_result(found, Path(out))
    if tests and lasting and found.findings:
        chosen = redactor.json(settings.chosen())
        regression_tests.write_tests(
            tests, found.findings, found.command, chosen, agent.cwd, lasting
        )
    return found


def replay(
    schedule: str,
    command: Command,
    *,
    out: StrPath = folder.DEFAULT_OUT,
    recording: StrPath | None = None,
    cwd: StrPath | None = None,
    observer: Observer | None = None,
    **options: Any,
) -> Replay:
    """One trial of an earlier search again, from its recording. `options` are as for `explore`."""
    parsed, note = Schedule.parse(schedule), (observer or Observer()).note
    plan = FaultPlan.following(parsed)  # Refuses an unknown fault.
    # Warming a process up costs more than the few runs that it would serve.
    settings = Settings.of(**options)._replace(no_fork=True)
    _require_resume(parsed.fault_names, settings)
    agent = _agent(command, cwd, settings)
    path = Path(out, folder.RECORDING) if recording is None else Path(recording)
    if recording is None and not path.exists():
        raise UsageError(
            f"There is no recording at {path}. Run explore first, or give --recording."
        )
    with folder.locked(Path(out), note) if recording is None else nullcontext():
        kept = Recording.load(path)
        shown = Redactor(agent.environment()).words(agent.command)
        require_same_command(kept, shown, f"The recording {path}")
        try:
            with prepared(agent, settings, kept, [path], note) as preparation:
                _, symptoms, trial, *_ = _replayed(parsed, preparation)
        except Unexplorable as obstacle:
            return Replay("inconclusive", [], _explain(obstacle, agent, settings, path))
    for remark in plan.remarks_on({row.fault for row in trial.timeline if row.fault}):
        note(remark)
    verdict: schema.Verdict = "failed" if symptoms else "inconclusive" if trial.reason else "passed"
    return Replay(verdict, symptoms, trial.reason, trial)


def _replayed(schedule: Schedule, preparation: Preparation) -> Trial:
    """If it stops where the agent has been seen to fall back, that trial runs again too."""
    test = _test_named(schedule, preparation.tests)
    tester = preparation.ready(test).tester
    order = Order(Schedule(schedule.strikes), whole_output=True, explained=True)
    trial = tester.run(order)
    known = map(Schedule.parse, sorted(preparation.fallbacks) if may_skip_fallback(trial) else ())
    for other in (each for each in known if each.test == test and at_same_call(each, schedule)):
        if fallback := tester.run(Order(Schedule(other.strikes))).fallback:
            return tester.run(order._replace(fallback=fallback))
    return trial


def _agent(command: Command, cwd: StrPath | None, settings: Settings) -> Agent:
    words = shlex.split(command) if isinstance(command, str) else [os.fspath(w) for w in command]
    return settings.agent(words, None if cwd is None else os.fspath(cwd))


def _require_resume(faults: Sequence[str], settings: Settings) -> None:
    if not settings.resume and (kill := next((name for name in faults if name in KILLS), None)):
        raise UsageError(f"{kill} needs --resume CMD: what you would run after a crash.")


def _test_named(schedule: Schedule, tests: Sequence[str]) -> str:
    if schedule.test in (tests or [""]) or (not schedule.test and len(tests) == 1):
        return schedule.test or "".join(tests)
    if not tests:
        raise UsageError(
            f"The schedule names the test {schedule.test}, but the recording has none."
        )
    example = schedule._replace(test=tests[0])
    raise UsageError(f"Name one of the recording's tests in the schedule, as in '{example}'.")


def _explain(obstacle: Unexplorable, agent: Agent, settings: Settings, recording: Path) -> str:
    if not isinstance(obstacle, Stale):
        return str(obstacle)
    words = ["agentic-chaos", "explore", *settings.flags(), "--", *agent.command]
    again = shell_line((obstacle.redactor or Redactor(agent.environment())).words(words))
    if agent.cwd and not os.path.samefile(agent.cwd, "."):
        again, recording = f"{shell_line(['cd', agent.cwd])} && {again}", recording.resolve()
    made = Path(folder.DEFAULT_OUT, folder.RECORDING)
    if recording != made:
        again += f"; {shell_line(['cp', str(made), str(recording)])}"
    return f"{obstacle}\nTo record again, with real calls:\n  {again}"


def _search(
    agent: Agent,
    settings: Settings,
    extent: Extent,
    kept: Recording | None,
    save_to: list[Path],
    finding_it: list[str],
    observer: Observer,
) -> tuple[schema.Exploration, Redactor]:
    """`finding_it` has the options with which `replay` finds the recording."""
    date = datetime.now(timezone.utc).replace(microsecond=0)
    started, redactor = time.monotonic(), Redactor(agent.environment())
    found = schema.Exploration(verdict="inconclusive", findings=(), fail_on=extent.fail_on)
    try:
        with ExitStack() as stack:
            address = extent.cluster
            cluster = (
                None
                if address is None
                else stack.enter_context(connect(address, agent, observer.note))
            )
            preparation = stack.enter_context(
                prepared(agent, settings, kept, save_to, observer.note)
            )
            redactor = preparation.redactor
            rest = [*finding_it, *settings.flags(), "--", *agent.command]
            found = search_all(preparation, extent, cluster, observer, rest)
    except Unexplorable as obstacle:
        found.reason = _explain(obstacle, agent, settings, save_to[0])
        found.sandbox, redactor = obstacle.sandbox, obstacle.redactor or redactor
    except KeyboardInterrupt:
        found.reason, found.interrupted = "The search was interrupted.", True
    found.command, found.started = redactor.words(agent.command), date
    found.seconds = round(time.monotonic() - started, 3)
    return found, redactor
