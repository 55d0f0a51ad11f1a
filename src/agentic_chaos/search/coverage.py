"""What a search's verdict rests on: what it tried, how it judged, and which guards were up."""

from agentic_chaos.chaos.draws import explored_by_default, is_worth_trying, seeded
from agentic_chaos.chaos.schedule import Position
from agentic_chaos.export.schema import Coverage, Criterion
from agentic_chaos.search.preparation import Prepared
from agentic_chaos.search.search import Search
from agentic_chaos.support.text import shell_line


def coverage_of(search: Search, ready: Prepared) -> Coverage:
    settings = ready.runner.settings
    lifted = [["--allow-writes", glob] for glob in settings.allow_writes]
    lifted += [["--allow-effects"]] * settings.allow_effects
    return Coverage(
        planned=len(search.trials) + search.untried,
        writes_not_hit=_writes_not_hit(search, ready),
        faults_left_out=_faults_left_out(search, ready),
        judged_by=_criteria(ready),
        lifted=tuple(shell_line(ready.redactor.words(words)) for words in lifted),
    )


def together(one: Coverage | None, other: Coverage | None) -> Coverage | None:
    """Of two tests of a suite."""
    if one is None or other is None:
        return one or other
    sums = {name: value + getattr(other, name) for name, value in one}
    return Coverage.model_validate(
        {n: tuple(dict.fromkeys(v)) if isinstance(v, tuple) else v for n, v in sums.items()}
    )


def _writes_not_hit(search: Search, ready: Prepared) -> tuple[str, ...]:
    """One that is like another which was hit counts as hit."""
    struck = {
        Position(s.anchor, s.first) for schedule in search.trials for s in schedule.strikes[:1]
    }
    calls = list(zip(ready.calibration.clean.trace.calls, search.points, strict=True))
    hit = {point.site for _, point in calls if point.position in struck}
    missed = (call for call, point in calls if call.landed and point.site not in hit)
    return tuple(dict.fromkeys(ready.redactor.text(call.label) for call in missed))


def _faults_left_out(search: Search, ready: Prepared) -> tuple[str, ...]:
    tried = {name for schedule in search.trials for name in schedule.fault_names}
    apt = {name for point in search.points for name in point.faults}
    if search.extent.faults:  # The points know only the faults that were named.
        attempts = zip(search.points, ready.calibration.clean.attempts, strict=True)
        calls = {point.site: attempt.call for point, attempt in attempts}.values()
        for fault in map(seeded, explored_by_default()):
            if any(is_worth_trying(fault, call, named=False) for call in calls):
                apt.add(fault.name)
    return tuple(sorted(apt - tried))


def _criteria(ready: Prepared) -> tuple[Criterion, ...]:
    settings, clean, test = ready.runner.settings, ready.calibration.clean, ready.runner.test
    baseline = ready.calibration.baseline
    used: dict[Criterion, object] = {
        "test": test,
        "check": settings.check,
        "expect": settings.expect,
        "mark": clean.ending.marked and not test,
        "output": clean.trace.check is None and not baseline.output.is_empty,
        "writes": baseline.writes,
        "state": any(effect.changes for effect in clean.trace.effects),
    }
    return tuple(filter(used.__getitem__, used))
