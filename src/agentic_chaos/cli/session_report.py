"""Saving a session's report and holding it to contracts, for the commands that have one."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from agentic_chaos.cli.options import ContractOptions
from agentic_chaos.errors import UsageError
from agentic_chaos.files import check_writable, write_whole

if TYPE_CHECKING:
    from agentic_chaos.chaos.context import ChaosSession
    from agentic_chaos.contracts.base import Contract
    from agentic_chaos.models.report import ChaosReport


class Deliverables(NamedTuple):
    save: Path | None
    contracts: "list[Contract]"
    baseline: "ChaosReport | None"
    save_contracts: Path | None
    html: Path | None

    @classmethod
    def of(cls, save: Path | None, options: ContractOptions, html: Path | None = None) -> "Deliverables":
        """Refuses bad specs, baselines and paths before anything runs."""
        for path in filter(None, (save, options.save_contracts, html)):
            check_writable(path)
        if not options.contract:
            if options.baseline or options.save_contracts:
                raise UsageError("--baseline and --save-contracts need a --contract.")
            return cls(save, [], None, None, html)
        from agentic_chaos.contracts import load_report, resolve_contracts

        try:
            contracts = resolve_contracts(options.contract)
            baseline = load_report(options.baseline) if options.baseline else None
        except (OSError, ValueError) as error:
            raise UsageError(str(error)) from error
        return cls(save, contracts, baseline, options.save_contracts, html)

    @property
    def wanted(self) -> bool:
        return bool(self.save or self.contracts or self.html)

    def report(self, session: "ChaosSession", name: str, **fields: Any) -> "ChaosReport":
        return session.to_report(name).model_copy(update=fields)

    def deliver(self, session: "ChaosSession", name: str, stream: TextIO, **fields: Any) -> bool:
        """Whether every contract passed. `fields` replace the report's own."""
        if not self.wanted:
            return True
        from agentic_chaos.cli.contract_output import print_contracts
        from agentic_chaos.contracts import check_contracts
        from agentic_chaos.contracts.loading import save_json

        report = self.report(session, name, **fields)
        if not self.contracts:
            self._write(report)
            return True
        try:
            verdicts = check_contracts(report, self.contracts, baseline=self.baseline)
            if report.run:
                report.run["contracts"] = [result.as_json() for result in verdicts.results]
                if not verdicts.passed and report.run["verdict"] == "passed":
                    report.run |= {"verdict": "failed", "reason": "A contract was not met."}
        finally:
            self._write(report)
        print_contracts(verdicts, stream)
        if self.save_contracts:
            save_json(verdicts.as_json(), self.save_contracts)
        return verdicts.passed

    def _write(self, report: "ChaosReport") -> None:
        if self.save:
            report.save(self.save)
        if self.html:
            from agentic_chaos.export.html import render_html

            write_whole(self.html, render_html(report.model_dump()))
