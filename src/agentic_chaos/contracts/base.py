"""What a contract is: a named, parameterised check over one chaos report."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from inspect import Parameter
from typing import TYPE_CHECKING, Any, ClassVar, get_args

from agentic_chaos.contracts import grammar
from agentic_chaos.contracts.loading import ReportSource, load_baseline, load_report
from agentic_chaos.contracts.results import ContractResult, Status
from agentic_chaos.support.signatures import signature

if TYPE_CHECKING:
    from agentic_chaos.models.report import ChaosReport

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Contract(ABC):
    """Subclasses set `name`, and keep each constructor argument in an attribute of its name."""

    name: ClassVar[str]

    @abstractmethod
    def check(self, report: ChaosReport, *, baseline: ChaosReport | None = None) -> ContractResult:
        """The verdict on `report`, built with `self.result`."""

    def result(self, status: Status, message: str, /, **observed: Any) -> ContractResult:
        if status not in get_args(Status):
            raise ValueError(f"status must be passed, failed or inconclusive, not {status!r}")
        return ContractResult(self.name, status, message, self.parameters(), observed)

    def parameters(self) -> dict[str, Any]:
        """The constructor's values in order, without those left unset."""
        values = {name: getattr(self, name, None) for name in constructor_parameters(type(self))}
        return {name: value for name, value in values.items() if value is not None}

    def spec(self) -> str:
        """The text that `parse_contract` turns back into this contract."""
        named = self.parameters()
        positional = [named.pop(name) for name in required_parameters(type(self)) if name in named]
        return grammar.write(self.name, positional, named)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.parameters().items())
        return f"{type(self).__name__}({arguments})"


class Inconclusive(Exception):
    """The report cannot show what a contract needs. Keywords become the result's `observed`."""

    def __init__(self, message: str, /, **observed: Any) -> None:
        super().__init__(message)
        self.observed = observed


class EvidenceContract(Contract):
    """A contract that takes reports in any form, and gives up wherever evidence runs out."""

    def check(
        self, report: ReportSource, *, baseline: ReportSource | None = None
    ) -> ContractResult:
        try:
            return self.judge(load_report(report), load_baseline(baseline))
        except Inconclusive as gap:
            return self.result("inconclusive", str(gap), **gap.observed)

    @abstractmethod
    def judge(self, report: ChaosReport, baseline: ChaosReport | None) -> ContractResult:
        """Pass or fail, or raise `Inconclusive`."""


@cache
def constructor_parameters(kind: Callable[..., Contract]) -> dict[str, Parameter]:
    named = (p for p in signature(kind).parameters.values() if p.kind not in _VARIADIC)
    return {parameter.name: parameter for parameter in named}


def required_parameters(kind: type[Contract]) -> list[str]:
    parameters = constructor_parameters(kind)
    return [name for name, parameter in parameters.items() if parameter.default is Parameter.empty]
