"""A provider that refuses the key or the request, and will again."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from agentic_chaos.chaos.code_effects import Fail, Injection
from agentic_chaos.chaos.effects import Effect
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.builders import refuse
from agentic_chaos.chaos.faults.exceptions import AuthError, ContextLengthError
from agentic_chaos.chaos.hits import Site
from agentic_chaos.support.errors import UsageError

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call


class AuthErrorFault(BaseFault):
    name = "auth_error"
    category = "permanent"
    lasting = True
    summary = "The key is rejected (401 or 403)."

    def __init__(
        self, status_code: int = 401, *, probability: float = 1.0, seed: int | None = None
    ) -> None:
        super().__init__(probability, seed)
        if status_code not in (401, 403):
            raise UsageError(f"status_code must be 401 or 403, not {status_code!r}.")
        self.status_code = status_code

    def in_code(self, site: Site) -> Injection:
        status = self.status_code
        message = "401 Unauthorized" if status == 401 else "403 Forbidden"
        effect = Fail(partial(AuthError, status_code=status))
        return Injection(effect, "errored", message, {"status_code": status})

    def applies(self, call: Call) -> bool:
        return True

    def on_wire(self, call: Call) -> Effect | None:
        return refuse(call, "auth" if self.status_code == 401 else "forbidden")


class ContextLengthFault(BaseFault):
    name = "context_length"
    category = "permanent"
    lasting = True
    summary = "The request is too long for the model (400). A shorter one gets through."

    def __init__(self, probability: float = 1.0, seed: int | None = None) -> None:
        super().__init__(probability, seed)
        self._refused_size: dict[str, int] = {}

    def in_code(self, site: Site) -> Injection:
        status, code = ContextLengthError.status_code, ContextLengthError.code
        message = f"{status} {code}: the request exceeds the model's maximum context length"
        detail = {"status_code": status, "code": code}
        return Injection(Fail(ContextLengthError), "errored", message, detail)

    def applies(self, call: Call) -> bool:
        return call.kind == "model" and len(call.body) >= self._refused_size.get(call.target, 0)

    def on_wire(self, call: Call) -> Effect | None:
        size = len(call.body)
        if size < self._refused_size.setdefault(call.target, size):
            return None
        return refuse(call, "context")
