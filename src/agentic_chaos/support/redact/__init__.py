"""Finds secrets, and masks them in what we show. It needs only the standard library."""

from agentic_chaos.support.redact.redactor import Redactor
from agentic_chaos.support.redact.values import MASK

__all__ = ["MASK", "Redactor"]
