"""Turns a finished or interrupted search into findings and a verdict."""

from collections.abc import Iterator, Sequence

from agentic_chaos.chaos.schedule import in_test
from agentic_chaos.export.schema import Exploration, Finding, Row, Variant, Verdict
from agentic_chaos.search.coverage import coverage_of
from agentic_chaos.search.grouping import Case
from agentic_chaos.search.plan import in_order
from agentic_chaos.search.preparation import Prepared
from agentic_chaos.search.search import Search
from agentic_chaos.support.text import counted, shell_line
from agentic_chaos.trials import timeline
from agentic_chaos.trials.explanation import as_finding
from agentic_chaos.verdict.judge import reaches


def conclude(search: Search, ready: Prepared, replay_arguments: Sequence[str]) -> Exploration:
    """`replay_arguments` follow the schedule in the command that repeats a trial.

    `verdict_of` gives the verdict, once all tests' results are together.
    """
    groups, calls = search.groups(), tuple(_calls(search, ready))
    messages = ready.tester.transcriber.add_to(calls, ready.calibration.clean.attempts)
    for trial in search.trials.values():
        messages |= trial.messages or {}
    return Exploration(
        verdict="inconclusive",
        sandbox=ready.runner.workload.sandbox.level,
        exhaustive=not search.passed_over,
        exhausted=search.exhausted,
        interrupted=search.interrupted,
        trials=len(search.trials),
        trial_seconds=round(search.trial_seconds, 3),
        live_calls=ready.live.spent,
        calls=calls,
        messages=messages,
        findings=tuple(finding_of(*group, ready.runner.test, replay_arguments) for group in groups),
        inconclusive=tuple(search.doubts()),
        unseen=tuple(_unseen(search, ready)),
        unapplied=search.unapplied(),
        coverage=coverage_of(search, ready),
        fail_on=search.extent.fail_on,
        replay=_replay_line("SCHEDULE", replay_arguments),
        clean_stdout=""
        if ready.runner.test
        else timeline.end_of(ready.runner.recording.stdout, ready.redactor),
        results=tuple(search.trials[each].stored for each in sorted(search.trials, key=in_order)),
    )


def finding_of(cases: list[Case], confirmed: bool, test: str, rest: Sequence[str]) -> Finding:
    """`rest` follows the schedule in the command that repeats a trial."""
    trial, symptom, accepted = cases[0]
    variants: dict[object, Case] = {}
    for case in cases:
        variants.setdefault(case.symptom.variant, case)
    return as_finding(
        symptom,
        schedule=trial.stored.schedule,
        test=test or None,
        also=[case.trial.stored.schedule for case in cases[1:]],
        variants=[
            Variant(schedule=other.stored.schedule, where=shown.where, detail=shown.detail)
            for other, shown, _ in list(variants.values())[1:]
        ],
        replay=_replay_line(trial.stored.schedule, rest),
        confirmed=confirmed,
        accepted=accepted,
    )


def verdict_of(found: Exploration) -> tuple[Verdict, str]:
    new = [finding for finding in found.findings if not finding.accepted]
    if failing := sum(reaches(finding.severity, found.fail_on) for finding in new):
        return "failed", f"{counted(failing, 'finding')} of {found.fail_on} severity or worse."
    if found.interrupted:
        return "inconclusive", "The search was interrupted."
    if doubts := [doubt for doubt in found.inconclusive if not doubt.accepted]:
        what = "trial" if any(doubt.is_trial for doubt in doubts) else "test"
        return "inconclusive", f"{counted(len(doubts), what)} could not be judged."
    if not found.trials:
        return "inconclusive", "None of those faults applies to any call. Try others with --faults."
    planned = found.coverage.planned if found.coverage else 0
    within = f" in {found.trials:,} of {planned:,} trials" if found.trials < planned else ""
    if found.findings:
        which = "finding" if len(new) == len(found.findings) else "new finding"
        return "passed", f"No {which} of {found.fail_on} severity or worse{within}."
    return "passed", f"No findings{within}."


def _calls(search: Search, ready: Prepared) -> Iterator[Row]:
    clean = ready.calibration.clean
    for row, attempt, point in zip(
        timeline.rows(clean), clean.attempts, search.points, strict=True
    ):
        request = attempt.call.request
        row.method, row.url = request.method, ready.redactor.text(request.url)
        row.alike = point.site
        row.site, row.subject = in_test(ready.runner.test, str(point.position)), point.subject
        row.faults = () if search.exhausted else point.faults
        yield row


def _unseen(search: Search, ready: Prepared) -> Iterator[str]:
    clean, baseline = ready.calibration.clean, ready.calibration.baseline
    calls = [attempt.call for attempt in clean.attempts]
    if not any(call.kind == "model" for call in calls):
        yield "No model call was seen."
    elif not any(call.streamed for call in calls):
        yield "No call was streamed, so no stream fault was tried."
    if not any(call.kind == "tool" for call in calls):
        yield "No tool traffic was seen, so no tool was broken and no write was watched."
    unapplied = search.unapplied()
    if applied := [name for name in search.extent.faults if name not in unapplied]:
        yield f"No fault was tried but {', '.join(applied)}."
    yield from (f"{name} applies to no call, so it was not tried." for name in unapplied)
    if not ready.runner.settings.resume and any(call.acts for call in calls):
        yield "It was never killed. --resume CMD tries that at every call."
    if search.passed_over:
        yield (
            f"{counted(search.passed_over, 'call')} got no fault, being like others that did. "
            "--exhaustive tries every call."
        )
    if search.untried:
        yield f"--max-trials left out {counted(search.untried, 'trial')}."
    if clean.trace.check is None and baseline.output.is_empty:
        yield "It prints nothing that is the same in every run, so the answer was not judged."
    judged = tuple(change.path for effect in clean.trace.effects for change in effect.changes)
    others = [path for path, _ in clean.trace.files if not path.startswith(judged)]
    if clean.trace.check is None and (baseline.runs[-1].changes or others):
        what = "other files" if judged else "files, databases and programs"
        yield f"What it did to {what} was not judged. --check can do that."
    yield from (f"Not covered: {ready.redactor.text(text)}" for text in ready.uncovered)


def _replay_line(schedule: str, rest: Sequence[str]) -> str:
    return shell_line(["agentic-chaos", "replay", schedule, *rest])
