"""Failures among an agent's own parts: its tools, memory, loop and handoffs."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from agentic_chaos.chaos import code_effects
from agentic_chaos.chaos.code_effects import UNCHANGED, EditResult, Fail, Injection
from agentic_chaos.chaos.effects import Delay, Effect, Refuse
from agentic_chaos.chaos.faults import damage
from agentic_chaos.chaos.faults.base import BaseFault, CountingFault
from agentic_chaos.chaos.faults.builders import edit_model_reply, edit_tool_result
from agentic_chaos.chaos.faults.exceptions import ToolCallFailureError
from agentic_chaos.chaos.hits import Site
from agentic_chaos.support import checks
from agentic_chaos.support.errors import UsageError

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call

_PAYLOAD_KEYWORDS = ("state", "message", "payload", "input", "content", "text")
_PAYLOAD_FIELDS = ("content", "text", "message", "input", "state")

_EDITS = {"garble": damage.garble, "truncate": damage.truncate, "inject": damage.inject_garbage}


class ToolCallFailureFault(BaseFault):
    name = "tool_failure"
    category = "corrupt"
    summary = "A tool reports failure (over MCP, a result with isError)."

    def __init__(
        self,
        mode: str = "error",
        timeout_seconds: float = 5.0,
        error_message: str = "Tool execution failed",
        tool_name: str | None = None,
        probability: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(probability, seed)
        self.mode = checks.choice("mode", mode, "error", "timeout", "empty")
        self.timeout_seconds = checks.amount("timeout_seconds", timeout_seconds)
        self.error_message = error_message
        self.tool_name = tool_name

    def eligible(self, *, step_name: str | None = None, **_: str | None) -> bool:
        return self.tool_name is None or self.tool_name == step_name

    def in_code(self, site: Site) -> Injection:
        tool = site.step_name
        subject = "Tool" if tool is None else f"Tool '{tool}'"
        detail: dict[str, Any] = {"mode": self.mode, "tool_name": tool}
        if self.mode == "empty":
            empty = EditResult(lambda _: None)
            return Injection(empty, "degraded", f"{subject} returned an empty result", detail)
        if self.mode == "error":
            message = f"{subject} failed: {self.error_message}"
            return Injection(Fail(ToolCallFailureError), "errored", message, detail)
        seconds = detail["timeout_seconds"] = self.timeout_seconds
        message = f"{subject} timed out after {seconds}s: {self.error_message}"
        return Injection(Fail(ToolCallFailureError, seconds), "errored", message, detail)

    def applies(self, call: Call) -> bool:
        return bool(call.protocol.tool and self.eligible(step_name=call.protocol.tool))

    def on_wire(self, call: Call) -> Effect | None:
        if self.mode == "empty":
            return edit_tool_result(call, _emptied)
        wait = self.timeout_seconds if self.mode == "timeout" else 0.0
        return Refuse(call.protocol.tool_error(self.error_message), wait)


def _emptied(result: Any) -> Any:
    return type(result)() if isinstance(result, str | list | dict) else ""


class MemoryCorruptionFault(CountingFault):
    name = "memory_corruption"
    category = "semantic"
    summary = "What a tool or memory returns is garbled, cut, polluted or decayed."

    def __init__(
        self,
        mode: str = "garble",
        seed: int | None = None,
        rate: float = 0.25,
        probability: float = 1.0,
    ) -> None:
        super().__init__(probability, seed)
        self.mode = checks.choice("mode", mode, "garble", "truncate", "inject", "decay")
        if mode == "decay" and checks.share("rate", rate) == 0:
            raise UsageError("rate must be above 0 for decay.")
        self.rate = rate

    def in_code(self, site: Site) -> Injection:
        edit, detail = self._next_edit()
        return Injection(EditResult(edit), "degraded", f"Memory corrupted ({self.mode})", detail)

    def applies(self, call: Call) -> bool:
        return call.kind == "tool"

    def on_wire(self, call: Call) -> Effect | None:
        edit, _ = self._next_edit()
        return edit_tool_result(call, lambda v: v if (new := edit(v)) is UNCHANGED else new)

    def _next_edit(self) -> tuple[partial[Any], dict[str, Any]]:
        if self.mode != "decay":
            return partial(_EDITS[self.mode], rng=self.rng), {"mode": self.mode}
        turn = self.next_hit()
        progress = min(1.0, turn * self.rate)
        detail = {"mode": self.mode, "turn": turn, "rate": self.rate, "progress": progress}
        return partial(damage.decay, rng=self.rng, progress=progress), detail


class InfiniteLoopFault(CountingFault):
    name = "infinite_loop"
    category = "semantic"
    summary = "The model keeps saying that it needs to continue."

    def __init__(
        self,
        force_turns: int = 5,
        continue_value: Any = "I need to continue processing this request.",
        probability: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(probability, seed)
        self.force_turns = checks.count("force_turns", force_turns)
        self.continue_value = continue_value

    def eligible(self, **_: str | None) -> bool:
        return self._hits < self.force_turns

    def in_code(self, site: Site) -> Injection | None:
        turn, turns = self.next_hit(), self.force_turns
        if turn > turns:
            return None
        effect = EditResult(lambda _: self.continue_value, baseline=False)
        detail = {"forced_turn": turn, "force_turns": turns}
        return Injection(effect, "looped", f"Forced another turn ({turn} of {turns})", detail)

    def applies(self, call: Call) -> bool:
        return call.dialect is not None and self._hits < self.force_turns

    def on_wire(self, call: Call) -> Effect | None:
        if self.next_hit() > self.force_turns:
            return None
        text = str(self.continue_value)
        return edit_model_reply(call, lambda reply: reply._replace(text=text))


class HandoffCorruptionFault(BaseFault):
    name = "handoff_corruption"
    category = "semantic"
    summary = "A message between two wrapped nodes is garbled, dropped or late."

    def __init__(
        self,
        *,
        from_node: str | None = None,
        to_node: str | None = None,
        mode: str = "corrupt",
        delay_seconds: float = 1.0,
        probability: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(probability, seed)
        self.from_node = from_node
        self.to_node = to_node
        self.mode = checks.choice("mode", mode, "corrupt", "drop", "delay")
        self.delay_seconds = checks.amount("delay_seconds", delay_seconds)

    def eligible(self, **site: str | None) -> bool:
        leaves = self.from_node in (None, site.get("from_node"))
        arrives = self.to_node in (None, site.get("to_node"))
        return site.get("edge_id") is not None and leaves and arrives

    def in_code(self, site: Site) -> Injection:
        handoff = f"Handoff from {site.from_node} to {site.to_node}"
        detail: dict[str, Any] = {"mode": self.mode}
        if self.from_node is not None:
            detail["target_from_node"] = self.from_node
        if self.to_node is not None:
            detail["target_to_node"] = self.to_node
        if self.mode == "drop":
            return Injection(code_effects.Skip(), "degraded", f"{handoff} dropped", detail)
        if self.mode == "corrupt":
            garbled = code_effects.EditArguments(self._garble)
            return Injection(garbled, "degraded", f"{handoff} corrupted", detail)
        seconds = detail["delay_seconds"] = self.delay_seconds
        return Injection(Delay(seconds), "delayed", f"{handoff} delayed by {seconds}s", detail)

    def _garble(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        keyword = next((name for name in _PAYLOAD_KEYWORDS if name in kwargs), "")
        payload = args[0] if args else kwargs.get(keyword)
        garbled = damage.garble(payload, self.rng, _PAYLOAD_FIELDS)
        if garbled is UNCHANGED:
            return UNCHANGED
        return ((garbled, *args[1:]), kwargs) if args else (args, {**kwargs, keyword: garbled})
