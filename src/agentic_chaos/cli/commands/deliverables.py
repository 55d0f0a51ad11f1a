"""Saving a session's report and holding it to contracts, for the commands that have one."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from agentic_chaos.cli.commands.options import ContractOptions
from agentic_chaos.cli.output.contracts import print_contracts
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.files import check_outputs, write_json, write_whole

if TYPE_CHECKING:
    from agentic_chaos.chaos.context import ChaosSession
    from agentic_chaos.contracts.base import Contract
    from agentic_chaos.contracts.results import ContractReport
    from agentic_chaos.models.report import ChaosReport


class Deliverables(NamedTuple):
    save: Path | None
    contracts: "list[Contract]"
    baseline: "ChaosReport | None"
    save_contracts: Path | None
    html: Path | None

    @classmethod
    def of(
        cls, save: Path | None, options: ContractOptions, html: Path | None = None
    ) -> "Deliverables":
        """Refuses bad specs, baselines and paths before anything runs."""
        check_outputs([save, options.save_contracts, html], [options.baseline])
        if not options.contract:
            if options.baseline or options.save_contracts:
                raise UsageError("--baseline and --save-contracts need a --contract.")
            return cls(save, [], None, None, html)
        from agentic_chaos.contracts import load_report, resolve_contracts

        contracts = resolve_contracts(options.contract)
        baseline = load_report(options.baseline) if options.baseline else None
        return cls(save, contracts, baseline, options.save_contracts, html)

    @property
    def wanted(self) -> bool:
        return bool(self.save or self.contracts or self.html)

    def deliver(self, session: "ChaosSession", name: str, stream: TextIO) -> bool:
        """Whether every contract passed."""
        if not self.wanted:
            return True
        report = session.to_report(name)
        self.write(report)
        verdicts = self.check(report)
        self.show(verdicts, stream)
        return verdicts is None or verdicts.passed

    def check(self, report: "ChaosReport") -> "ContractReport | None":
        if not self.contracts:
            return None
        from agentic_chaos.contracts import check_contracts

        return check_contracts(report, self.contracts, baseline=self.baseline)

    def show(self, verdicts: "ContractReport | None", stream: TextIO) -> None:
        if verdicts is None:
            return
        print_contracts(verdicts, stream)
        if self.save_contracts:
            write_json(self.save_contracts, verdicts.as_json())

    def conclude(
        self, report: "ChaosReport", verdicts: "ContractReport | None", **run: Any
    ) -> None:
        """For `run`. The keywords join what its report says of the program."""
        if verdicts:
            run["contracts"] = [result.as_json() for result in verdicts.results]
        report.run = {**(report.run or {}), **run}
        self.write(report)
        self.show(verdicts, sys.stderr)

    def write(self, report: "ChaosReport") -> None:
        if self.save:
            report.save(self.save)
        if self.html:
            from agentic_chaos.export.html import render_html

            write_whole(self.html, render_html(report.model_dump()))
