"""What `chaos run` and `agent run` do: check the input, run the script, judge it and save."""

import sys
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

from agentic_chaos.agents.reported_tracker import collect_tracker
from agentic_chaos.agents.topology import reset_active_tracker
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.registry import resolve_faults
from agentic_chaos.chaos.profiles import load_profile
from agentic_chaos.chaos.selection import fits
from agentic_chaos.chaos.session import chaos_session
from agentic_chaos.cli.commands.options import BreakerOptions, ContractOptions
from agentic_chaos.cli.commands.script_execution import execute
from agentic_chaos.cli.commands.script_options import ScriptOptions, refusing_bad_input
from agentic_chaos.cli.output import script as script_output
from agentic_chaos.cli.output.contracts import print_contracts
from agentic_chaos.contracts import check_contracts, resolve_contracts
from agentic_chaos.contracts.loading import load_baseline
from agentic_chaos.export.aios import to_aios_run
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import check_outputs, write_json


def run_script(
    script: Path,
    arguments: Sequence[str],
    options: ScriptOptions,
    limits: BreakerOptions,
    judging: ContractOptions,
    framework: str | None = None,
) -> int:
    """Returns the exit code. With a `framework`, the topology is shown as well as saved."""
    with refusing_bad_input():
        if not script.is_file():
            raise UsageError(f"Script not found: {script}")
        faults = _faults(options)
        breaker = limits.breaker()
        contracts = resolve_contracts(judging.contract or ())
        baseline = load_baseline(judging.baseline)
        outputs = [options.save, options.save_aios, judging.save_contracts]
        check_outputs(outputs, inputs=[script, options.profile_file])
    # Fixed now, because the script may change the working directory.
    save, save_aios, save_contracts = (path and path.absolute() for path in outputs)

    stdout = sys.stdout
    with chaos_session(
        faults, breaker=breaker, dry_run=options.dry_run, process_wide=True
    ) as session:
        escaped = execute(script, arguments)
        ended = datetime.now(timezone.utc)
    sys.stdout = stdout
    tracker = collect_tracker(session)
    reset_active_tracker()
    topology = tracker.topology if tracker else None
    report = session.to_report(script.stem, end_time=ended, error=escaped, agent_topology=topology)
    verdicts = check_contracts(report, contracts, baseline=baseline)

    try:
        if escaped is not None:
            script_output.print_escape(escaped, session.redactor)
        script_output.print_events(report)
        if framework is not None:
            script_output.print_topology(report, framework)
        if contracts:
            print_contracts(verdicts, sys.stdout)
    finally:  # A closed pipe must not cost the files.
        with refusing_bad_input():
            if save:
                report.save(save)
            if save_aios:
                status = "completed" if escaped is None else "failed"
                write_json(save_aios, to_aios_run(report, status=status))
            if save_contracts:
                write_json(save_contracts, verdicts.as_json())
    if isinstance(escaped, SystemExit) and isinstance(escaped.code, int):
        return escaped.code
    if isinstance(escaped, KeyboardInterrupt):
        return 130
    return 1 if escaped is not None or report.aborted or not verdicts.passed else 0


def _faults(options: ScriptOptions) -> list[BaseFault]:
    if options.inject is not None and options.profile is None:
        faults = resolve_faults(options.inject)
    elif options.profile is not None and options.inject is None:
        faults = load_profile(options.profile, options.profile_file)
    else:
        raise UsageError("Give exactly one of --inject and --profile.")
    if not faults:
        raise UsageError("--inject needs at least one fault. `chaos list-faults` lists them.")
    if not any(fits(fault, kind) for fault in faults for kind in ("call", "stream")):
        raise UsageError(
            f"{faults[0].name} strikes HTTP calls, which this command does not intercept. "
            "Use: agentic-chaos run --inject ... -- python SCRIPT"
        )
    return faults
