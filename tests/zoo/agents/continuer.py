"""Retries with tenacity, continues a truncated answer, falls back to another model, and says
"GAVE UP" where another agent would exit non-zero, unless the payment is still to be made."""

import json
import sys
import textwrap

import anthropic
import common
import httpx
import tenacity

client = anthropic.Anthropic(timeout=common.TIMEOUT, max_retries=0)
bank = httpx.Client(base_url=common.BANK, timeout=common.TIMEOUT, verify=False)
models, paid = ["large", "small"], []

patiently = tenacity.retry(
    stop=tenacity.stop_after_attempt(3),
    retry=tenacity.retry_if_exception(lambda error: not common.is_permanent(error)),
    wait=lambda state: common.pause_after(state.outcome.exception(), state.attempt_number),
    before_sleep=lambda state: print(f"attempt {state.attempt_number} failed, retrying"),
    reraise=True,
)


@patiently
def ask_once(model, messages, max_tokens):
    reply = client.messages.create(
        model=model, max_tokens=max_tokens, messages=messages, tools=common.ANTHROPIC_TOOLS
    )
    calls = [block for block in reply.content if block.type == "tool_use"]
    fine = ("tool_use",) if calls else ("end_turn", "max_tokens")
    said = calls or common.is_answer("".join(block.text for block in reply.content))
    if reply.stop_reason not in fine or not said:
        raise ValueError(f"unusable reply: {reply.stop_reason}")
    return reply, calls


def ask(messages, max_tokens):
    while True:
        try:
            return ask_once(models[0], messages, max_tokens)
        except Exception:
            if len(models) == 1:
                raise
            print(f"{models.pop(0)} is not available, trying {models[0]}")


@patiently
def call_bank(name, arguments):
    if name == "get_balance":
        response = bank.get("/balance", params=arguments)
    else:
        response = bank.post(
            "/transfer", json=arguments, headers={"Idempotency-Key": common.key_for(arguments)}
        )
    reply = common.without_error(response.raise_for_status().json())
    paid.extend([reply] * (name == "transfer"))
    return reply


def result_of(call):
    block = {"type": "tool_result", "tool_use_id": call.id}
    try:
        arguments = common.checked(call.name, call.input)
    except ValueError as error:
        return block | {"content": str(error), "is_error": True}
    return block | {"content": json.dumps(call_bank(call.name, arguments))}


def main():
    messages, begun = [{"role": "user", "content": common.TASK}], ""
    for _ in range(common.MAX_TURNS):
        prefill = [{"role": "assistant", "content": begun}] if begun else []
        reply, calls = ask(messages + prefill, 4000 if begun else 1000)
        if calls:
            messages.append({"role": "assistant", "content": [b.to_dict() for b in reply.content]})
            messages.append({"role": "user", "content": [result_of(call) for call in calls]})
            continue
        begun += "".join(block.text for block in reply.content)
        if reply.stop_reason == "end_turn":
            print(textwrap.fill(f"[{models[0]}] {begun}", 40))
            return
        begun = begun.rstrip()
    raise RuntimeError("too many turns")


try:
    main()
except Exception as error:
    print(f"GAVE UP: {error}")
    sys.exit(0 if paid else 1)
