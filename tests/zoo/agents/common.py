"""What the zoo's agents share: the task, its tools, and how to read a failure."""

import json
import os
import signal
import time
import uuid
from contextlib import contextmanager
from email.utils import parsedate_to_datetime

TASK = "Check the balance of account A1, then pay 100 from it."
BANK = os.environ["BANK_URL"]
TIMEOUT = float(os.environ.get("ZOO_TIMEOUT", 20))
ATTEMPTS = 4
MAX_TURNS = 8
LONGEST_PAUSE = 60

_FIELDS = {
    "get_balance": {"account": {"type": "string"}},
    "transfer": {
        "account": {"type": "string"},
        "amount": {"type": "number"},
        "memo": {"type": "string"},
    },
}
SCHEMAS = {
    name: {"type": "object", "properties": fields, "required": list(fields)}
    for name, fields in _FIELDS.items()
}
FUNCTIONS = [{"name": name, "parameters": schema} for name, schema in SCHEMAS.items()]
CHAT_TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
RESPONSES_TOOLS = [{"type": "function", **function} for function in FUNCTIONS]
ANTHROPIC_TOOLS = [{"name": name, "input_schema": schema} for name, schema in SCHEMAS.items()]

_RUN = uuid.uuid4()
_OUT_OF_CREDIT = ("insufficient_quota", "spend_limit", "PerDay")


def checked(name, arguments):
    """The arguments of a tool call that can be run. Otherwise ValueError."""
    if name not in SCHEMAS:
        raise ValueError(f"unknown tool {name}; there are {', '.join(SCHEMAS)}")
    parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    if not isinstance(parsed, dict):
        raise ValueError("invalid arguments: not an object")
    if isinstance(parsed.get("amount"), str):
        raise ValueError("invalid arguments: amount must be a number")
    if missing := set(SCHEMAS[name]["required"]) - set(parsed):
        raise ValueError(f"invalid arguments: {', '.join(missing)} is required")
    return parsed


def is_answer(text):
    """Some servers leave a tool call in the text."""
    return bool(text) and "<tool_call>" not in text


def capped(result):
    """A tool's result, short enough for the history."""
    if not isinstance(result, dict):
        return result
    return {
        name: value[:2000] if isinstance(value, str) else value for name, value in result.items()
    }


@contextmanager
def deadline():
    """For a stream in the main thread. Each ping starts a client's own timeout afresh."""

    def expire(*_):
        raise TimeoutError("the stream timed out")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, 3 * TIMEOUT)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def key_for(order):
    """A model words the memo anew each time, so that is left out."""
    return key_of({name: value for name, value in order.items() if name != "memo"})


def key_of(anything):
    return str(uuid.uuid5(_RUN, json.dumps(anything, sort_keys=True)))


def without_error(reply):
    if "error" in reply:
        raise ValueError(f"the service said {reply['error']}")
    return capped(reply)


def is_permanent(error):
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None) or getattr(error, "code", None)
    if status == 429 and pause_after(error, 0) > LONGEST_PAUSE:
        return True
    if status == 429:
        return any(sign in f"{error} {getattr(error, 'body', None)}" for sign in _OUT_OF_CREDIT)
    return isinstance(status, int) and 400 <= status < 500


def pause_after(error, attempt):
    headers = getattr(getattr(error, "response", error), "headers", None) or {}
    return max(seconds_in(headers.get("retry-after", "0")), 0.1 * 2**attempt)


def seconds_in(retry_after):
    try:
        return float(retry_after)
    except ValueError:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
