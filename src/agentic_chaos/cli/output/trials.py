"""What `run --trials` says at its end: each failure, then the statistics."""

from agentic_chaos.cli.output.run import how_to_repeat, print_symptoms
from agentic_chaos.cli.output.terminal import say, table
from agentic_chaos.support.text import counted
from agentic_chaos.trials.repeating import Outcome
from agentic_chaos.trials.single import UNCHECKED
from agentic_chaos.trials.tally import Tally


def print_tally(tally: Tally, profile: str | None) -> None:
    outcomes = tally.outcomes
    if tally.clean and tally.clean.verdict == "failed":
        said = f"{tally.clean.reason} {tally.clean.last_error_line}"
        say(f"The clean run failed. {said}".strip(), err=True)
    if not outcomes:
        return
    say(err=True)
    for outcome in outcomes:
        if outcome.verdict in ("failed", "inconclusive"):
            _print_trial(outcome, profile)
    symptoms = {(s.kind, s.where): s for each in reversed(outcomes) for s in each.symptoms}
    print_symptoms(list(symptoms.values()))
    for remark in dict.fromkeys(remark for each in outcomes for remark in each.remarks):
        say(remark, err=True)
    if any(outcome.reason == UNCHECKED for outcome in outcomes):
        say("Answers were not checked: add --expect or --check.", err=True)
    _print_statistics(tally)


def _print_trial(outcome: Outcome, profile: str | None) -> None:
    say(f"Trial {outcome.number} {outcome.verdict}: {outcome.reason}", err=True)
    if outcome.schedule.strikes:
        say(f"  {how_to_repeat(str(outcome.schedule), outcome.seed, profile)}", err=True)


def _print_statistics(tally: Tally) -> None:
    counts = tally.counts
    parts = [f"{counts['passed']:,} passed", f"{counts['failed']:,} failed"]
    if counts["inconclusive"]:
        parts.append(f"{counts['inconclusive']:,} inconclusive")
    if counts["unfaulted"]:
        parts.append(f"{counts['unfaulted']:,} with no fault fired (not in the rate)")
    say(f"\nagentic-chaos: {counted(sum(counts.values()), 'trial')}: {', '.join(parts)}", err=True)
    if rate := tally.rate:
        say(f"Pass rate: {rate}", err=True)
        chances = (f"pass^{k} {chance:.1%}" for k, chance in rate.pass_k().items())
        say(f"Chance that k runs all pass: {', '.join(chances)}", err=True)
    if (extra := tally.extra()) and (clean := tally.baseline):
        say(
            f"A passed trial, over the clean run: {extra.seconds:+.1f} s on {clean.seconds:.1f}, "
            f"{extra.calls:+.1f} calls on {clean.calls:,}, "
            f"{extra.tokens:+,.0f} tokens on {clean.tokens:,}",
            err=True,
        )
    if rows := [(name, of.trials, of.passed, of) for name, of in tally.by_fault().items()]:
        table([("fault", "trials", "passed", "pass rate"), *rows], err=True)
