"""The public home of the faults in `chaos.faults.provider`."""

from agentic_chaos.chaos.faults.exceptions import AuthError, ContextLengthError
from agentic_chaos.chaos.faults.provider import AuthErrorFault, ContextLengthFault

__all__ = ["AuthError", "AuthErrorFault", "ContextLengthError", "ContextLengthFault"]
