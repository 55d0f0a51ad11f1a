"""The agent's own process is stopped during a call. Only a run that we started can take these."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentic_chaos.chaos.effects import Effect, Interrupt
from agentic_chaos.chaos.faults.base import BaseFault

if TYPE_CHECKING:
    from agentic_chaos.protocols.call import Call


class CancelFault(BaseFault):
    name = "cancel"
    category = "interruption"
    summary = "Ctrl-C during a call. A service's client hangs up."

    def applies(self, call: Call) -> bool:
        return True

    def on_wire(self, call: Call) -> Effect | None:
        return Interrupt("cancel", after_sending=True)


class KillFault(BaseFault):
    name = "kill"
    category = "interruption"
    by_default = False
    summary = "SIGKILL just before a call is sent. It comes with --resume."

    def applies(self, call: Call) -> bool:
        return True

    def on_wire(self, call: Call) -> Effect | None:
        return Interrupt("kill", after_sending=False)


class KillAfterCommitFault(BaseFault):
    name = "kill_after_commit"
    category = "interruption"
    by_default = False
    summary = "SIGKILL after a write lands, before its reply arrives. It comes with --resume."

    def applies(self, call: Call) -> bool:
        return call.acts

    def on_wire(self, call: Call) -> Effect | None:
        return Interrupt("kill", after_sending=True)


KILLS = (KillFault.name, KillAfterCommitFault.name)
