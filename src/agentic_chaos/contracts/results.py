"""Verdicts: of one contract, and of all the contracts checked on one report."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agentic_chaos.support.text import printable

Status = Literal["passed", "failed", "inconclusive"]


@dataclass(frozen=True)
class ContractResult:
    contract: str
    status: Status
    message: str
    parameters: dict[str, Any] = field(default_factory=dict)
    observed: dict[str, Any] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"parameters": dict(self.parameters), "observed": dict(self.observed)}

    def __str__(self) -> str:
        return f"[{self.status}] {self.contract}: {self.message}"


@dataclass(frozen=True)
class ContractReport:
    report_id: str
    report_name: str
    results: list[ContractResult]
    baseline_report_id: str | None = None

    @property
    def failures(self) -> list[ContractResult]:
        """Every result that did not pass, the inconclusive ones included."""
        return [result for result in self.results if not result.passed]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def score(self) -> str:
        """How many passed, as in "2/3"."""
        return f"{len(self.results) - len(self.failures)}/{len(self.results)}"

    def summary(self) -> str:
        heading = f"{self.score} chaos contracts passed for '{self.report_name}'"
        return "\n".join([heading, *(f"  {result}" for result in self.results)])

    def as_json(self) -> dict[str, Any]:
        return {
            "report_id": self.report_id,
            "report_name": self.report_name,
            "baseline_report_id": self.baseline_report_id,
            "passed": self.passed,
            "results": [result.as_json() for result in self.results],
        }

    def raise_for_failures(self) -> None:
        __tracebackhide__ = True
        if not self.passed:
            raise ContractViolationError(self)


class ContractViolationError(AssertionError):
    """A contract failed or was inconclusive. The message lists every result."""

    def __init__(self, contract_report: ContractReport) -> None:
        super().__init__(printable(contract_report.summary()))
        self.contract_report = contract_report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.contract_report,)
