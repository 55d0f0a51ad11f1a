"""Makes wrapped calls and streams fault sites of the run that launched this process."""

import json
from contextlib import suppress
from functools import cache
from urllib.parse import quote
from zlib import crc32

from agentic_chaos.chaos.calls import CallRecord
from agentic_chaos.chaos.code_effects import Arguments
from agentic_chaos.chaos.context import ChaosSession, fallbacks
from agentic_chaos.chaos.faults.base import BaseFault, is_eligible
from agentic_chaos.chaos.faults.names import Faults, listed
from agentic_chaos.chaos.faults.registry import FAULT_REGISTRY
from agentic_chaos.chaos.hits import Site
from agentic_chaos.chaos.selection import Candidates, Edge, Selector, fits, selects
from agentic_chaos.intercept import pacing
from agentic_chaos.protocols.http import ARGUMENTS_HEADER, FUNCTION_METHOD, Request
from agentic_chaos.protocols.steps import Exchange, Handler, Perform


class _AskingSelector(Selector):
    """Tells the engine which faults a site could take, and lets it choose."""

    def __init__(self, engine: Handler) -> None:
        super().__init__([kind() for kind in FAULT_REGISTRY.values()])
        self.open: dict[CallRecord, Exchange] = {}
        self._engine = engine

    def candidates(self, wanted: Faults | None, kind: str) -> Candidates:
        names = None if wanted is None else [getattr(each, "name", each) for each in listed(wanted)]
        return tuple(
            fault
            for fault in self.faults
            if fits(fault, kind) and (names is None or any(selects(name, fault) for name in names))
        )

    def choose(
        self, candidates: Candidates, record: CallRecord, edge: Edge, arguments: Arguments
    ) -> tuple[BaseFault, Site] | None:
        site = Site(record.step_id, record.step_name, *edge)
        takes = {"faults": [fault.name for fault in candidates if is_eligible(fault, site)]}
        name = quote(str(record.step_name or record.step_id or "unnamed"), safe="")
        url, headers = f"function:///{name}", [(ARGUMENTS_HEADER, _digest(arguments))]
        request = Request(FUNCTION_METHOD, url, headers, json.dumps(takes).encode())
        exchange = self._engine.open(request)
        step = exchange and exchange.send(None)
        if exchange is None or not isinstance(step, Perform):
            return None
        self.open[record] = exchange
        pacing.current.call_started()
        if not step.fault:
            return None
        fault = _built(step.fault, step.parameters)
        if not is_eligible(fault, site):
            return None
        pacing.current.hit()
        return fault, site


class _Standby(ChaosSession):
    standby = True

    def __init__(self, engine: Handler) -> None:
        super().__init__([], max_events=0)
        self.selector = self._asking = _AskingSelector(engine)

    def finish(
        self, record: CallRecord, error_type: str | None, *, abandoned: bool = False
    ) -> None:
        super().finish(record, error_type, abandoned=abandoned)
        if exchange := self._asking.open.pop(record, None):
            with suppress(StopIteration):
                exchange.send((record.hit.outcome if record.hit else "", error_type or ""))


def _digest(arguments: Arguments) -> str:
    """Tells a retry from another call of the same function. Objects count by their class alone."""
    try:
        spelled = json.dumps(arguments, default=lambda value: type(value).__name__, skipkeys=True)
    except (ValueError, RecursionError):
        return ""
    return str(crc32(spelled.encode()))


@cache
def _built(name: str, parameters: str) -> BaseFault:
    """One instance serves the whole run, since some faults count their hits."""
    fault = FAULT_REGISTRY[name](**json.loads(parameters))
    fault.rng.seed(0)
    return fault


def stand_by(engine: Handler) -> None:
    """The agent's own sessions, if it opens any, outrank this one."""
    fallbacks.insert(0, _Standby(engine))
