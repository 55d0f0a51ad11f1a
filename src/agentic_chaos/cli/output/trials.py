"""What `run --trials` says at its end: each failure, then the statistics."""

from agentic_chaos.cli.output.run import how_to_repeat, print_symptoms
from agentic_chaos.cli.output.terminal import say, table
from agentic_chaos.export.schema import Repeats
from agentic_chaos.support.text import counted
from agentic_chaos.trials.tally import Tally


def print_tally(tally: Tally, found: Repeats, profile: str | None) -> None:
    results, clean = tally.results, tally.clean
    if clean and clean.summary.outcome == "failed":
        why = f"{clean.summary.reason} {clean.last_error_line}"
        say(f"The clean run failed. {why}".strip(), err=True)
    if not results:
        return
    say(err=True)
    for trial in found.each:
        if trial.outcome in ("failed", "inconclusive"):
            say(f"Trial {trial.number} {trial.outcome}: {trial.reason}", err=True)
            if trial.schedule:
                say(f"  {how_to_repeat(trial.schedule, trial.seed, profile)}", err=True)
    symptoms = {(s.kind, s.cause): s for each in reversed(results) for s in each.symptoms}
    print_symptoms(list(symptoms.values()))
    for remark in dict.fromkeys(remark for each in results for remark in each.remarks):
        say(remark, err=True)
    _print_statistics(found)


def _print_statistics(found: Repeats) -> None:
    parts = [f"{found.passed:,} passed", f"{found.failed:,} failed"]
    if found.inconclusive:
        parts.append(f"{found.inconclusive:,} inconclusive")
    if found.unfaulted:
        parts.append(f"{found.unfaulted:,} with no fault fired (not in the rate)")
    say(f"\nagentic-chaos: {counted(found.ran, 'trial')}: {', '.join(parts)}", err=True)
    if found.trials:
        say(f"Pass rate: {found.told}", err=True)
        chances = (f"pass^{k} {chance:.1%}" for k, chance in found.pass_k.items())
        say(f"Chance that k runs all pass: {', '.join(chances)}", err=True)
    if (extra := found.extra) and (clean := found.baseline):
        say(
            f"A passed trial, over the clean run: {extra.seconds:+.1f} s on {clean.seconds:.1f}, "
            f"{extra.calls:+.1f} calls on {clean.calls:,}, "
            f"{extra.tokens:+,.0f} tokens on {clean.tokens:,}",
            err=True,
        )
    if rows := [(each.fault, each.trials, each.passed, each.told) for each in found.by_fault]:
        table([("fault", "trials", "passed", "pass rate"), *rows], err=True)
