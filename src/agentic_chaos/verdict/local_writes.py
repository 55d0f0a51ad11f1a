"""What explains a difference in state: a damaged reply, a repeat, or a write that was left out."""

from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from agentic_chaos.verdict.baseline import Baseline
from agentic_chaos.verdict.state import StateDifference, differences
from agentic_chaos.verdict.trace import Effect, Trace


class Cause(Enum):
    DAMAGE = auto()
    REPEAT = auto()
    OMISSION = auto()
    UNKNOWN = auto()


class WrongState(NamedTuple):
    cause: Cause
    effect: Effect
    """The run of a tool that did it or, for an omission, that the baseline has."""
    difference: StateDifference


def wrong_state(trace: Trace, baseline: Baseline) -> WrongState | None:
    usual = baseline.runs[-1].effects
    if not any(effect.changes for effect in usual):
        return None
    found = list(differences([run.effects for run in baseline.runs if run.effects], trace.effects))
    if not found:
        return None
    meant, ran = (Counter(e.fingerprint for e in run) for run in (usual, trace.effects))
    readable = [each for each in found if each.readable]
    shown = next((each for each in readable if each.extra), found[0])
    for effect in trace.effects:
        asking = trace.calls[effect.asked_by]
        damaged = asking.damaged and not (asking.intact or asking.looped)
        # A string in a value's place makes no other call of it. Only what the tool did can tell.
        strayed = bool(shown.extra) and any(c.resource == shown.resource for c in effect.changes)
        misread = asking.retyped and ran == meant and strayed
        if damaged and effect.changes and (effect.fingerprint not in meant or misread):
            return WrongState(Cause.DAMAGE, effect, shown)
    grown = {each.resource for each in readable if each.extra}
    for effect in trace.effects[::-1]:
        # A second run that leaves some of what the first changed alone may only have noted it.
        changed = {
            c.resource for e in usual if e.fingerprint == effect.fingerprint for c in e.changes
        }
        if ran[effect.fingerprint] > meant[effect.fingerprint] and changed and changed <= grown:
            return WrongState(
                Cause.REPEAT, effect, next(d for d in readable if d.resource in changed)
            )
    writes = [effect for effect in usual if effect.changes]
    skipped = next((e for e in writes if ran[e.fingerprint] < meant[e.fingerprint]), None)
    others = any(effect.changes and effect.fingerprint not in meant for effect in trace.effects)
    if not others and (skipped or not any(each.extra for each in found)):
        return WrongState(Cause.OMISSION, skipped or writes[-1], found[0])
    return WrongState(Cause.UNKNOWN, writes[-1], shown)
