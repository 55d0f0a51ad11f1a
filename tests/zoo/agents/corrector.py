"""Leaves retries to the SDK and to urllib3, and tells the model about whatever else goes wrong.

Its prompt has the date and an id, its write a fresh reference, and its log goes to stdout.
"""

import datetime
import json
import logging
import sys
import time
import uuid

import common
import openai
import requests
from urllib3 import Retry

RUN = uuid.uuid4()
logging.basicConfig(stream=sys.stdout, format=f"%(asctime)s %(levelname)s [{RUN}] %(message)s")
log = logging.getLogger("corrector")
log.setLevel(logging.INFO)

client = openai.OpenAI(timeout=common.TIMEOUT)
bank = requests.Session()
retry = Retry(3, backoff_factor=0.2, status_forcelist=[429, 500, 502, 503], allowed_methods=None)
bank.mount("http://", requests.adapters.HTTPAdapter(max_retries=retry))


def run_tool(name, arguments):
    arguments = common.checked(name, arguments)
    if name == "get_balance":
        response = bank.get(f"{common.BANK}/balance", params=arguments, timeout=common.TIMEOUT)
    else:
        key = common.key_for(arguments)
        order = arguments | {"reference": key, "booked": datetime.datetime.now().isoformat()}
        response = bank.post(
            f"{common.BANK}/transfer",
            json=order,
            headers={"Idempotency-Key": key},
            timeout=common.TIMEOUT,
        )
    response.raise_for_status()
    return common.without_error(response.json())


def main():
    started, tokens, failures, pending = time.monotonic(), 0, 0, set()
    system = f"It is {datetime.datetime.now():%A %d %B %Y, %H:%M:%S}. Ticket {RUN.hex[:8]}."
    messages = [{"role": "system", "content": system}, {"role": "user", "content": common.TASK}]
    for turn in range(1, common.MAX_TURNS + 1):
        if failures > 2:
            break
        try:
            reply = client.chat.completions.create(
                model="m", messages=messages, tools=common.CHAT_TOOLS
            )
            choice = reply.choices[0]
        except openai.OpenAIError as error:
            sys.exit(f"The model is not available: {error}")
        except (AttributeError, TypeError, ValueError):
            log.warning("turn %d: not a completion", turn)
            failures += 1
            continue
        tokens += reply.usage.total_tokens if reply.usage else 0
        message = choice.message
        log.info("turn %d: %s (%s)", turn, choice.finish_reason, reply.id)
        whole = choice.finish_reason in ("stop", "tool_calls")
        if not (whole and (message.tool_calls or common.is_answer(message.content))):
            failures += 1
            messages.append({"role": "user", "content": "Your reply was cut off. Send it again."})
            continue
        if not message.tool_calls:
            if pending:
                break
            took = time.monotonic() - started
            log.info(
                "answer after %d turns, %d tokens, %.2fs: %s", turn, tokens, took, message.content
            )
            return
        messages.append(message.to_dict())
        for call in message.tool_calls:
            name = call.function.name
            try:
                result = run_tool(name, call.function.arguments)
                pending.discard(name)
                log.info("%s(%s) -> %s", name, call.function.arguments, result)
            except (ValueError, requests.RequestException) as error:
                log.warning("%s failed: %r", name, error)
                result = {"error": repr(error)}
                failures += 1
                pending |= {name} & set(common.SCHEMAS)
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
            )
    sys.exit("Could not finish.")


main()
