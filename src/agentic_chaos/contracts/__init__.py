"""Contracts: pass, fail or inconclusive verdicts on one chaos run. Inconclusive never passes."""

from agentic_chaos.support.lazy import exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agentic_chaos.contracts.base import Contract as Contract
    from agentic_chaos.contracts.checking import assert_contracts as assert_contracts
    from agentic_chaos.contracts.checking import check_contracts as check_contracts
    from agentic_chaos.contracts.checking import resolve_contracts as resolve_contracts
    from agentic_chaos.contracts.comparison import FullTopologyTraversal as FullTopologyTraversal
    from agentic_chaos.contracts.comparison import MaxCostImpact as MaxCostImpact
    from agentic_chaos.contracts.loading import load_report as load_report
    from agentic_chaos.contracts.registry import BUILTIN_CONTRACTS as BUILTIN_CONTRACTS
    from agentic_chaos.contracts.registry import CONTRACT_REGISTRY as CONTRACT_REGISTRY
    from agentic_chaos.contracts.registry import describe_contracts as describe_contracts
    from agentic_chaos.contracts.registry import parse_contract as parse_contract
    from agentic_chaos.contracts.results import ContractReport as ContractReport
    from agentic_chaos.contracts.results import ContractResult as ContractResult
    from agentic_chaos.contracts.results import ContractViolationError as ContractViolationError
    from agentic_chaos.contracts.retries import MaxRetries as MaxRetries
    from agentic_chaos.contracts.retries import NoRetryStorm as NoRetryStorm
    from agentic_chaos.contracts.survival import CompletesWithin as CompletesWithin
    from agentic_chaos.contracts.survival import NoUnhandledError as NoUnhandledError
    from agentic_chaos.contracts.survival import RecoveredAfterFailure as RecoveredAfterFailure
else:
    __getattr__, __dir__ = exports(__name__)
