"""What to do about a fault that stopped an agent, or that it passed over in silence."""

from agentic_chaos.verdict.trace import TracedCall
from agentic_chaos.verdict.trouble import Trouble

IF_IT_ONLY_READS = "If the call changes nothing, give --read-only GLOB."

_ADVICE = {
    Trouble.FAILED_CALL: (
        "Catch the failure where the call is made, be it an error status, a broken connection or "
        "a body that is no reply. Discard what came, and try again a few times, with backoff."
    ),
    Trouble.FAILED_WRITE: (
        "A write that fails may still have landed, so do not simply send it again. Give it an "
        "idempotency key that is the same for every attempt, or ask the service what became of "
        f"it. {IF_IT_ONLY_READS}"
    ),
    Trouble.BAD_BODY: (
        "Status 200 can come with an error, an HTML page or half a body. Check that the reply is "
        "one, and treat it as a failed call if not."
    ),
    Trouble.UNFINISHED: (
        "Accept a reply only if it has content and a normal stop reason. Otherwise ask again."
    ),
    Trouble.BAD_ARGUMENTS: (
        "Parse tool arguments strictly, and check them against the schema before the tool runs. "
        "Repair nothing and fill in no default: tell the model what is wrong, or ask it again."
    ),
    Trouble.UNKNOWN_TOOL: (
        "Answer a call to a tool that does not exist with an error, so that the model can choose "
        "again."
    ),
    Trouble.DOUBLED_CALL: "Run a repeated tool call once, and give each of its ids the result.",
    Trouble.LOOP: "When the cap on turns is reached, treat the task as failed.",
}


def advice_on(hit: TracedCall, trouble: Trouble | str) -> str:
    if hit.remedy or not isinstance(trouble, Trouble):
        return hit.remedy
    if hit.number is None and trouble is Trouble.FAILED_CALL:
        return "Catch what the tool raises. Run it again, or give the error to the model."
    return _ADVICE[trouble]
