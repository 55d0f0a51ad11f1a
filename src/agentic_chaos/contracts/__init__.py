"""Contracts: pass, fail or inconclusive verdicts on one chaos run. Inconclusive never passes."""

from agentic_chaos.contracts.base import Contract
from agentic_chaos.contracts.checking import assert_contracts, check_contracts, resolve_contracts
from agentic_chaos.contracts.comparison import FullTopologyTraversal, MaxCostImpact
from agentic_chaos.contracts.loading import load_report
from agentic_chaos.contracts.registry import (
    BUILTIN_CONTRACTS,
    CONTRACT_REGISTRY,
    describe_contracts,
    parse_contract,
)
from agentic_chaos.contracts.results import ContractReport, ContractResult, ContractViolationError
from agentic_chaos.contracts.retries import MaxRetries, NoRetryStorm
from agentic_chaos.contracts.survival import (
    CompletesWithin,
    NoUnhandledError,
    RecoveredAfterFailure,
)

__all__ = [
    "BUILTIN_CONTRACTS",
    "CONTRACT_REGISTRY",
    "CompletesWithin",
    "Contract",
    "ContractReport",
    "ContractResult",
    "ContractViolationError",
    "FullTopologyTraversal",
    "MaxCostImpact",
    "MaxRetries",
    "NoRetryStorm",
    "NoUnhandledError",
    "RecoveredAfterFailure",
    "assert_contracts",
    "check_contracts",
    "describe_contracts",
    "load_report",
    "parse_contract",
    "resolve_contracts",
]
