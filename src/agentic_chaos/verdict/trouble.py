"""Sorts faults by what an agent must do about them. Findings are grouped and advised by that."""

from enum import Enum, auto

from agentic_chaos.verdict.trace import TracedCall

# An agent that calls one of these itself has each reply in its own hands.
_HTTP_CLIENTS = frozenset(
    {"httpx", "httpx2", "requests", "urllib3", "aiohttp"}
    | {f"npm:{name}" for name in ("node", "undici", "axios", "node-fetch", "got", "ky")}
)


class Trouble(Enum):
    FAILED_CALL = auto()
    FAILED_WRITE = auto()
    """Of a write that is not safe to send again."""
    BAD_BODY = auto()
    """A library was given status 200, and something that is no reply."""
    UNFINISHED = auto()
    BAD_ARGUMENTS = auto()
    UNKNOWN_TOOL = auto()
    DOUBLED_CALL = auto()
    LOOP = auto()


def trouble_of(hit: TracedCall) -> Trouble | str:
    """A fault that needs a remedy of its own stands for itself, by its name."""
    changed = () if hit.broke else hit.changed
    answered = hit.role == "model" and not hit.broke and (hit.http_status or 400) < 400
    if hit.looped:
        return Trouble.LOOP
    if answered and hit.fault_class == "permanent":
        return Trouble.UNFINISHED
    if "arguments" in changed and "stop" not in changed:
        return Trouble.BAD_ARGUMENTS
    if "name" in changed:
        return Trouble.UNKNOWN_TOOL
    if hit.remedy and hit.fault:
        return hit.fault
    if changed:
        return Trouble.DOUBLED_CALL if hit.intact else Trouble.UNFINISHED
    if _is_unsafe_write(hit):
        return Trouble.FAILED_WRITE
    is_body = hit.damaged and not hit.broke and client_of(hit) is not None
    return Trouble.BAD_BODY if is_body else Trouble.FAILED_CALL


def _is_unsafe_write(call: TracedCall) -> bool:
    is_write = call.role == "tool" and (call.write or call.landed)
    return is_write and not (call.idempotent or call.idempotency_key)


def client_of(call: TracedCall) -> tuple[str, str] | None:
    """Tells apart the clients that one line drives through a library. None if it drives none."""
    by_hand = call.origin and (not call.via or call.via[-1] in _HTTP_CLIENTS)
    return None if by_hand else (call.role, call.host)
