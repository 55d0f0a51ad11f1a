"""Turns a finished or interrupted search into findings and a verdict."""

from collections.abc import Callable, Iterator, Sequence

from agentic_chaos.search.framework_advice import advice_for
from agentic_chaos.search.grouping import Case, in_order
from agentic_chaos.search.results import Exploration, Finding
from agentic_chaos.search.search import Search
from agentic_chaos.search.sites import Opening
from agentic_chaos.search.trial import MAX_OUTPUT_CHARACTERS
from agentic_chaos.search.workbench import Workbench
from agentic_chaos.support.text import counted
from agentic_chaos.trials import timeline
from agentic_chaos.trials.findings import reaches


def conclude(
    search: Search,
    work: Workbench,
    openings: Sequence[Opening],
    replay_line: Callable[[str], str],
    blank: Exploration,
) -> Exploration:
    """`blank` has the fields that do not come from the search."""
    findings = tuple(
        _finding(cases, confirmed, work, replay_line) for cases, confirmed in search.groups()
    )
    redactor = work.bench.stage.launcher.redactor
    found = blank._replace(
        exhausted=search.exhausted,
        trials=len(search.trials),
        trial_seconds=round(search.trial_seconds, 3),
        live_calls=work.live.spent,
        calls=tuple(_calls(work, openings)),
        findings=findings,
        inconclusive=tuple(search.doubts()),
        unseen=tuple(_unseen(work)),
        replay=replay_line("SCHEDULE"),
        clean_stdout=redactor.text(work.recording.stdout)[-MAX_OUTPUT_CHARACTERS:],
        results=tuple(search.trials[each] for each in sorted(search.trials, key=in_order)),
    )
    verdict, reason = _verdict(found)
    return found._replace(verdict=verdict, reason=reason)


def _finding(
    cases: list[Case], confirmed: bool, work: Workbench, replay_line: Callable[[str], str]
) -> Finding:
    trial, symptom, accepted = cases[0]
    particular = advice_for(symptom.kind, trial.schedule.strikes[-1].fault, work.modules)
    return Finding(
        symptom.kind,
        symptom.severity,
        str(trial.schedule),
        [str(case.trial.schedule) for case in cases[1:]],
        symptom.where or None,
        symptom.detail,
        f"{symptom.advice} {particular}" if particular else symptom.advice,
        replay_line(str(trial.schedule)),
        confirmed,
        accepted,
    )


def _verdict(found: Exploration) -> tuple[str, str]:
    new = [finding for finding in found.findings if not finding.accepted]
    failing = sum(reaches(finding.kind, found.fail_on) for finding in new)
    if failing:
        return "failed", f"{counted(failing, 'finding')} of {found.fail_on} severity or worse."
    if found.interrupted:
        return "inconclusive", "The search was interrupted."
    if doubts := sum(not doubt.accepted for doubt in found.inconclusive):
        return "inconclusive", f"{counted(doubts, 'trial')} could not be judged."
    if not found.trials:
        return "inconclusive", "None of those faults applies to any call. Try others with --faults."
    if found.findings:
        return "passed", f"No new finding of {found.fail_on} severity or worse."
    return "passed", "No findings."


def _calls(work: Workbench, openings: Sequence[Opening]) -> Iterator[timeline.Row]:
    played, redactor = work.calibrated.played, work.bench.stage.launcher.redactor
    attempts = played.gate.attempts[: len(played.facts)]
    rows = timeline.rows(attempts, played.facts, {}, redactor)
    for row, attempt, opening in zip(rows, attempts, openings, strict=True):
        request = attempt.call.request
        site = str(opening.site.hit_by("")).removesuffix(":")
        yield row | {"method": request.method, "url": redactor.text(request.url), "site": site}


def _unseen(work: Workbench) -> Iterator[str]:
    calls = [attempt.call for attempt in work.calibrated.played.gate.attempts]
    played, stage = work.calibrated.played, work.bench.stage
    if not any(call.kind == "model" for call in calls):
        yield "No model call was seen."
    elif not any(call.streamed for call in calls):
        yield "No call was streamed, so no stream fault was tried."
    if not any(call.kind == "tool" for call in calls):
        yield "No tool traffic was seen, so no tool was broken and no write was watched."
    unchecked = stage.settings.answer_check().rule(played.ending) is None
    if unchecked and not work.bench.baseline.answer.lines:
        yield "The output does not quote the model's last reply, so the answer was not judged."
    for description in work.uncovered:
        yield f"Not covered: {stage.launcher.redactor.text(description)}"
