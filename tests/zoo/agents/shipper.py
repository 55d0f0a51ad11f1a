"""Ships two parcels, through a gateway that wants an OAuth token. It has a second model.

Usage: shipper.py [TRAIT...]. A trait is a bug, or another sound way to do the same thing.
"""

import json
import os
import re
import sys
import time
import uuid
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import common

TRAITS = set(sys.argv[1:])
DEPOT = os.environ["DEPOT_URL"]
FIELDS = {
    "stock": {"item": "string"},
    "ship": {"item": "string", "count": "integer", "express": "boolean"},
}
SCHEMAS = {
    name: {
        "type": "object",
        "properties": {field: {"type": kind} for field, kind in fields.items()},
    }
    for name, fields in FIELDS.items()
}
TOOLS = [{"type": "function", "function": {"name": n, "parameters": s}} for n, s in SCHEMAS.items()]
TYPES = {"string": str, "integer": int, "boolean": bool}
TAGGED = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)


class Failed(Exception):
    pass


def fetch_token():
    grant = b"grant_type=client_credentials"
    with urlopen(f"{DEPOT}/oauth/token", grant, timeout=10) as response:
        return json.load(response)["access_token"]


def send(url, body=None, key=None, read=json.load):
    global token
    for attempt in range(4):
        headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": key or ""}
        try:
            with urlopen(
                Request(url, body and json.dumps(body).encode(), headers), timeout=2
            ) as got:
                return read(got)
        except HTTPError as error:
            if error.code == 401 and attempt < 2 and "keeps_its_token" not in TRAITS:
                fresh = fetch_token()
                token = token if "drops_the_new_token" in TRAITS else fresh
            elif error.code == 429 or error.code >= 500 or "retries_any_error" in TRAITS:
                pause(error.headers.get("Retry-After", "1"))
            else:
                raise Failed(error.code) from error
        except (OSError, ValueError):
            time.sleep(0.1)
    raise Failed("it kept failing")


def pause(retry_after):
    if "knows_only_seconds" in TRAITS:
        seconds = float(retry_after)
    elif "skips_dates" in TRAITS:
        seconds = float(retry_after) if retry_after.isdigit() else 0.1
    else:
        seconds = int(common.seconds_in(retry_after))
    if seconds > 60 and "waits_for_days" not in TRAITS:
        raise Failed("the wait is too long")
    time.sleep(seconds)


def gather(stream):
    said, calls, finish = {"content": "", "refusal": ""}, {}, None
    deadline = time.monotonic() + 20
    for line in stream:
        if time.monotonic() > deadline and "has_no_deadline" not in TRAITS:
            raise TimeoutError
        for choice in json.loads(line[6:])["choices"] if line.startswith(b"data: {") else ():
            delta, finish = choice["delta"], choice["finish_reason"] or finish
            said = {name: text + (delta.get(name) or "") for name, text in said.items()}
            for part in delta.get("tool_calls", ()):
                place = (
                    part["index"] if "needs_an_index" in TRAITS else part.get("index", len(calls))
                )
                call = calls.setdefault(place, [part.get("id"), part["function"].get("name"), ""])
                call[2] += part["function"]["arguments"]
    if said["refusal"] and "misses_refusals" not in TRAITS:
        raise Failed("it refused")
    if finish == "stop" and "trusts_the_finish_reason" in TRAITS:
        calls = {}
    return said["content"], list(calls.values()), finish


def arguments_of(name, text):
    arguments = json.loads(text)
    if isinstance(arguments, str) and "decodes_once" not in TRAITS:
        arguments = json.loads(arguments)
    for field, kind in FIELDS[name].items():
        value = arguments[field]
        if isinstance(value, str) and kind != "string" and "passes_strings_on" not in TRAITS:
            if "rejects_strings" in TRAITS:
                raise ValueError(f"invalid {field}")
            arguments[field] = TYPES[kind](value) if "casts" in TRAITS else json.loads(value)
    return arguments


def ask(model, messages):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    body = {"model": model, "messages": messages, "tools": TOOLS, "stream": True}
    for _ in range(10**6 if "asks_until_whole" in TRAITS else 3):
        text, calls, finish = send(url, body, read=gather)
        if finish in ("stop", "tool_calls"):
            return text, calls
    raise Failed("every reply is cut")


def ask_either(messages):
    try:
        return ask("large", messages)
    except Failed as error:
        if "has_one_model" in TRAITS or (
            "only_busy_models_fail" in TRAITS and error.args == (404,)
        ):
            raise
        return ask("small", messages)


def run_tool(call_id, name, text):
    try:
        arguments = arguments_of(name, text)
    except ValueError as error:
        return f"Error: {error}"
    if name == "stock":
        result = json.dumps(send(f"{DEPOT}/stock?item={arguments['item']}"))
    else:
        if "names_the_speed" in TRAITS:
            arguments["speed"] = "express" if arguments.pop("express") else "standard"
        key = call_id if "keys_by_call_id" in TRAITS else f"order-7-{arguments['item']}"
        key = uuid.uuid4().hex if "has_no_lasting_key" in TRAITS else key
        result = json.dumps(send(f"{DEPOT}/ship", arguments | {"at": time.time()}, key))
    if "refuses_long_results" in TRAITS and len(result) > 4000:
        return "Error: the result is too long."
    return result if TRAITS & {"keeps_whole_results", "cuts_on_overflow"} else result[:4000]


def converse(messages):
    for _ in range(10):
        try:
            text, calls = ask_either(messages)
        except Failed as error:
            if error.args != (400,) or "cuts_on_overflow" not in TRAITS:
                raise
            messages = [each | {"content": each["content"][:4000]} for each in messages]
            continue
        tagged = [] if "takes_tags_for_text" in TRAITS else TAGGED.findall(text)
        written = [
            [uuid.uuid4().hex, c["name"], json.dumps(c["arguments"])]
            for c in map(json.loads, tagged)
        ]
        if written and TRAITS & {"nudges", "answers_in_tags"}:
            results = (f"<tool_response>{run_tool(*call)}</tool_response>" for call in written)
            told = "Use a real tool call." if "nudges" in TRAITS else "".join(results)
            messages += [{"role": "assistant", "content": text}, {"role": "user", "content": told}]
            continue
        if not (calls := calls or written):
            return text
        if "renews_ids" in TRAITS:
            calls = [[uuid.uuid4().hex, *call[1:]] for call in calls]
        results = [run_tool(*call) for call in calls]
        if "files_results_by_id" in TRAITS:
            by_id = {call[0]: result for call, result in zip(calls, results, strict=True)}
            results = [by_id[call[0]] for call in calls]
        asked = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in calls
        ]
        messages.append({"role": "assistant", "content": "", "tool_calls": asked})
        for call, result in zip(calls, results, strict=True):
            messages.append({"role": "tool", "tool_call_id": call[0], "content": result})
    raise Failed("too many turns")


try:
    token = fetch_token()
    print(converse([{"role": "user", "content": "Check the stock, then ship the order."}]))
except Failed as error:
    sys.exit(f"Stopped: {error}")
