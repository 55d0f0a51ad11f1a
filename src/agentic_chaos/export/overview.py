"""One view of a search, a run or a session, so that every export tells the same story."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from typing import Any, NamedTuple

from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.export import schema
from agentic_chaos.export.schema import Contract, Doubt, Finding, Row, Trial, Verdict
from agentic_chaos.support.text import counted
from agentic_chaos.verdict.judge import SEVERITIES, reaches
from agentic_chaos.verdict.rule import Severity

Document = Mapping[str, Any]


class Overview(NamedTuple):
    kind: str
    """"explore", "run" or "session"."""
    subject: str
    """The agent's command, or the session's name."""
    verdict: Verdict
    reason: str
    figures: Sequence[tuple[str, str]]
    """Each name and value."""
    seconds: float
    calls: Sequence[Row]
    """Of a search's clean run, or of the run itself."""
    findings: Sequence[Finding] = ()
    fail_on: Severity = "low"
    doubts: Sequence[Doubt] = ()
    caveats: Sequence[str] = ()
    trials: Sequence[Trial] = ()
    clean_stdout: str = ""
    replay: str = ""
    """A search's command, with SCHEDULE in it; or the option that repeats a run."""
    contracts: Sequence[Contract] = ()
    events: Sequence[schema.Event] = ()
    repeats: schema.Repeats | None = None
    started: datetime | None = None
    messages: Mapping[str, schema.Message] = {}
    covered: Sequence[tuple[str, str]] = ()
    """What a search's verdict rests on, as headings and their text."""
    exhaustive: bool = True
    exhausted: bool = True

    @property
    def date(self) -> str:
        return date_of(self.started) if self.started else ""

    def notes_on(self, finding: Finding) -> list[str]:
        """How it stands: new beside accepted ones, excused, or unconfirmed."""
        accepted = any(f.accepted for f in self.findings) or any(d.accepted for d in self.doubts)
        is_new = accepted and not finding.accepted
        notes = "new" * is_new, self.excuse(finding), "unconfirmed" * (not finding.confirmed)
        return list(filter(None, notes))

    def excuse(self, finding: Finding) -> str:
        """Why a finding does not fail the verdict, if it does not."""
        if finding.accepted:
            return "accepted earlier"
        if not reaches(finding.severity, self.fail_on):
            return f"below --fail-on {self.fail_on}"
        return "within --min-pass-rate" if self.repeats and self.verdict == "passed" else ""

    def doubts_by_reason(self) -> dict[str, list[str]]:
        schedules: dict[str, list[str]] = {}
        for doubt in sorted(self.doubts, key=lambda each: each.accepted):
            reason = doubt.reason + (" (Accepted earlier.)" if doubt.accepted else "")
            schedules.setdefault(reason, []).append(doubt.schedule)
        return schedules

    def trials_with(self, finding: Finding) -> list[str]:
        """The trials that show it, by schedule, or under --trials by number."""
        if self.repeats is None:
            return [finding.schedule, *finding.also] if finding.schedule else []
        titles = ((t.number, {each.title for each in t.findings}) for t in self.repeats.each)
        return [str(number) for number, shown in titles if finding.title in shown]

    def faults_fired(self) -> list[tuple[str, int, int]]:
        """Under --trials, each fault with how often it fired and in how many trials."""
        times: Counter[str] = Counter()
        trials: Counter[str] = Counter()
        for each in self.repeats.each if self.repeats else ():
            strikes = Schedule.parse(each.schedule).strikes if each.schedule else ()
            times.update(strike.fault for strike in strikes)
            trials.update({strike.fault for strike in strikes})
        return [(fault, count, trials[fault]) for fault, count in times.most_common()]


def overview_of(document: Document, source: str = "The report") -> Overview:
    """`document` is an `explore.json` or a saved report. Raises UsageError if it is damaged."""
    if schema.is_exploration(document):
        return _of_search(schema.read(schema.Exploration, document, source))
    return _of_session(schema.read(schema.Session, document, source))


def date_of(time: datetime) -> str:
    return time.astimezone(timezone.utc).strftime("%Y-%m-%d %H:%M UTC")


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return "n/a"
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def _of_search(found: schema.Exploration) -> Overview:
    # A failure that did not recur in a fresh process is no failure.
    doubted = {doubt.schedule: doubt.reason for doubt in found.inconclusive}
    shown = {each for finding in found.findings for each in (finding.schedule, *finding.also)}
    for trial in found.results:
        if trial.schedule in doubted and trial.schedule not in shown:
            trial.outcome, trial.reason = "inconclusive", doubted[trial.schedule]
            trial.findings = []
    reach = "exhaustive" if found.exhaustive else "sampled"
    if found.interrupted or not found.exhausted:
        reach = "interrupted" if found.interrupted else "partial"
    planned = found.coverage.planned if found.coverage else 0
    figures = [
        *_finding_counts(found),
        ("Trials", f"{found.trials:,}" + f" of {planned:,}" * (found.trials < planned)),
        ("Calls", f"{len(found.calls):,}"),
        ("Live model calls", f"{found.live_calls:,}"),
        ("Time", f"{found.seconds:,.1f} s"),
        ("Search", reach),
    ]
    return Overview(
        "explore",
        shlex.join(found.command),
        found.verdict,
        found.reason,
        figures if found.calls else [],
        found.seconds,
        found.calls,
        sorted(found.findings, key=lambda f: (f.accepted, not reaches(f.severity, found.fail_on))),
        found.fail_on,
        found.inconclusive,
        found.unseen,
        found.results,
        found.clean_stdout,
        found.replay,
        started=found.started,
        messages=found.messages,
        covered=found.covered,
        exhaustive=found.exhaustive,
        exhausted=found.exhausted,
    )


def _finding_counts(found: schema.Exploration) -> list[tuple[str, str]]:
    """The first is the count that the verdict's reason gives."""
    new = [finding for finding in found.findings if not finding.accepted]
    failing = sum(reaches(finding.severity, found.fail_on) for finding in new)
    others = {
        f"Below {found.fail_on}": len(new) - failing,
        "Accepted earlier": len(found.findings) - len(new),
    }
    name = f"Findings, {found.fail_on} or worse" if any(others.values()) else "Findings"
    return [(name, f"{failing:,}"), *((each, f"{n:,}") for each, n in others.items() if n)]


def _of_session(session: schema.Session) -> Overview:
    run = session.run
    kept = run.contracts if run else []
    contracts = [*kept, *(each for each in session.contracts if each not in kept)]
    seconds = ((session.end_time or session.start_time) - session.start_time).total_seconds()
    caveats = []
    if session.dry_run:
        caveats.append(f"A dry run: {counted(len(session.planned_events), 'fault')} planned.")
    if session.calls_dropped and not run:
        dropped = counted(session.calls_dropped, "call")
        caveats.append(f"The log has no room for the last {dropped}.")
    verdict, reason = _verdict(session, contracts)
    return Overview(
        "run" if run else "session",
        session.name,
        verdict,
        reason,
        _figures(session, seconds),
        seconds,
        _with_logged_details(run.timeline, session) if run else _logged_rows(session),
        _findings(run) if run else (),
        run.fail_on if run else "low",
        caveats=caveats,
        replay=f"--at {run.schedule}" if run and run.schedule else "",
        contracts=contracts,
        events=session.chaos_events,
        repeats=run.trials if run else None,
        started=session.start_time,
        messages=run.messages | (run.trials.messages if run.trials else {}) if run else {},
    )


def _findings(run: schema.Run) -> list[Finding]:
    """Under --trials, those of every trial, worst first."""
    if run.trials is None:
        return run.findings
    found: dict[str, Finding] = {}
    for finding in (*run.findings, *(f for each in run.trials.each for f in each.findings)):
        found.setdefault(finding.title, finding)
    return sorted(found.values(), key=lambda finding: SEVERITIES.index(finding.severity))


def _verdict(session: schema.Session, contracts: Sequence[Contract]) -> tuple[Verdict, str]:
    run, error = session.run, session.unhandled_error
    # Over many trials, a contract that failed in some is already part of the pass rate.
    if run and (run.verdict != "passed" or run.trials):
        return run.verdict, run.reason
    if session.aborted and not run:
        return "failed", "The circuit breaker stopped the session."
    if error and not run:
        return "failed", f"{error.type} was not handled: {error.message}"
    if failed := sum(each.status == "failed" for each in contracts):
        return "failed", f"{counted(failed, 'contract')} failed."
    if undecided := sum(each.status == "inconclusive" for each in contracts):
        return "inconclusive", f"{counted(undecided, 'contract')} could not be judged."
    if run:
        return "passed", run.reason
    if not session.chaos_events:
        return "inconclusive", "No fault fired."
    if contracts:
        return "passed", f"{counted(len(contracts), 'contract')} passed."
    if session.is_test:
        return "passed", "The test passed under its faults."
    return "inconclusive", "Faults fired, but no contract judged what the agent did."


def _figures(session: schema.Session, seconds: float) -> list[tuple[str, str]]:
    run = session.run
    if run and (repeats := run.trials):
        figures = [("Pass rate", percent(repeats.pass_rate))]
        if repeats.interval:
            figures.append(("95% interval", " to ".join(map(percent, repeats.interval))))
        counts = {
            "Trials": repeats.ran,
            "Passed": repeats.passed,
            "Failed": repeats.failed,
            "Inconclusive": repeats.inconclusive,
            "No fault fired": repeats.unfaulted,
        }
        figures += [(name, f"{count:,}") for name, count in counts.items()]
    else:
        figures = [
            ("Calls", f"{len(session.calls) + session.calls_dropped:,}"),
            ("Faults fired", f"{len(session.chaos_events):,}"),
            ("Time", f"{seconds:,.1f} s"),
        ]
        if session.cost_usd:
            figures.append(("Cost", f"${session.cost_usd:,.4f}"))
    if run and run.seed is not None:
        whose = f" of trial {run.trials.shown}" if run.trials else ""
        figures.append((f"Seed{whose}", str(run.seed)))
    return figures


def _with_logged_details(timeline: list[Row], session: schema.Session) -> list[Row]:
    logged = {call.index: call for call in session.calls}
    for position, row in enumerate(timeline):
        if call := logged.get(position):
            row.url, row.usage = call.url, call.usage
    return timeline


def _logged_rows(session: schema.Session) -> list[Row]:
    rows = []
    for number, call in enumerate(session.calls):
        start = ((call.started_at or session.start_time) - session.start_time).total_seconds()
        row = Row(
            index=number,
            kind=call.role,
            label=str(call.step_name or call.step_id or "unnamed call"),
            write=call.write,
            start=start,
            end=start + (call.duration_s or 0.0),
            got=str(call.error_type or call.http_status or call.status),
            errored=call.status == "error",
            damaged=call.damaged,
            fault=call.fault_type,
            url=call.url,
            usage=call.usage,
        )
        rows.append(row)
    return rows
