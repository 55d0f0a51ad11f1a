"""Gathers failed trials into one group for each cause, smallest schedule first."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from agentic_chaos.chaos.schedule import Schedule
from agentic_chaos.search.plan import in_order, smaller
from agentic_chaos.search.trial import Trial
from agentic_chaos.verdict.judge import RULES, SEVERITIES, Symptom


class Case(NamedTuple):
    trial: Trial
    symptom: Symptom
    accepted: bool


def shows(trial: Trial | None, kind: str) -> bool:
    return trial is not None and any(symptom.kind == kind for symptom in trial.symptoms)


def as_shown_by(repeat: Trial | None, case: Case) -> Case:
    """`case`, with the lines of code that a repeat of its trial has picked."""
    same = (each for each in (repeat.symptoms if repeat else ()) if each.kind == case.symptom.kind)
    return case._replace(symptom=case.symptom._replace(lines=next(same, case.symptom).lines))


def group(
    trials: Mapping[Schedule, Trial], accepted: Collection[tuple[str, str]]
) -> list[list[Case]]:
    """Worst first. A failure that a smaller schedule also shows has shrunk to that one."""
    groups: dict[object, list[Case]] = {}
    for schedule in sorted(trials, key=in_order):
        trial = trials[schedule]
        for symptom in trial.symptoms:
            if not any(shows(trials.get(less), symptom.kind) for less in smaller(schedule)):
                case = Case(trial, symptom, (symptom.kind, str(schedule)) in accepted)
                groups.setdefault((symptom.kind, symptom.cause), []).append(case)
    kinds = [rule.kind for rule in RULES]

    def severity(case: Case) -> int:
        return SEVERITIES.index(case.symptom.severity)

    def plainest(case: Case) -> tuple[object, ...]:
        return case.accepted, severity(case), case.symptom.indirect

    led = (sorted(cases, key=plainest) for cases in groups.values())
    return sorted(led, key=lambda cases: (severity(cases[0]), kinds.index(cases[0].symptom.kind)))
