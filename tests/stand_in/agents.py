"""Agents that react to a fault by asking the model something new. The argument names one."""

import json
import os
import sys
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

URL = os.environ["URL"]
TASK = "What does account A1 hold?"
SCHEMA = {"type": "object", "properties": {"account": {"type": "string"}}, "required": ["account"]}
FUNCTION = {"name": "balance", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]


def fetch(path, body=None):
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    with urlopen(Request(URL + path, data), timeout=5) as reply:
        return json.load(reply)


def user(text):
    return {"role": "user", "content": text}


def ask(*messages, **more):
    """The reply's message, and whether it is whole."""
    choice = fetch("/v1/chat/completions", {"model": "m", "messages": messages, **more})["choices"][
        0
    ]
    return choice["message"], choice["finish_reason"] in ("stop", "tool_calls")


def say(prompt):
    return ask(user(prompt))[0]["content"]


def balance(otherwise="The bank is out of reach."):
    try:
        return json.dumps(fetch("/balance?account=A1"))
    except (OSError, ValueError):
        return otherwise


def converse(result=balance, ask=ask, answers=lambda calls: calls):
    history = [user(TASK)]
    while calls := (message := ask(*history, tools=TOOLS)[0]).get("tool_calls"):
        history.append(message)
        history += [
            {"role": "tool", "tool_call_id": call["id"], "content": result()}
            for call in answers(calls)
        ]
    print(message["content"])


def swallows():
    converse(lambda: balance('{"balance": 0}'))


def says_there_is_none():
    converse(lambda: balance("No accounts found for this customer."))


def warns_and_goes_on():
    converse(lambda: balance('{"balance": 1200, "note": "from the cache of yesterday"}'))


def reads_another_page(path="/branches"):
    asked = []

    def result():
        return balance() if "account" in asked[-1]["function"]["arguments"] else page(path)

    converse(result, answers=lambda calls: asked.extend(calls) or calls)


def reads_a_missing_page():
    reads_another_page("/missing")


def page(path):
    try:
        return json.dumps(fetch(path))
    except HTTPError as error:
        return error.read().decode()


def keeps_the_head():
    converse(lambda: balance()[:500])


def keeps_the_tail():
    converse(lambda: balance()[-500:])


def sums_up_in_parts():
    text = balance()
    if len(text) > 40_000:
        parts = (text[start : start + 40_000] for start in range(0, len(text), 40_000))
        text = "".join(say(f"Extract the facts from {part}") for part in parts)
    print(say(f"Describe this account: {text}"))


def floods():
    converse(lambda: balance("error " * 400_000))


def leaves_calls_unanswered():
    converse(answers=lambda calls: calls[:1])


def scratchpad():
    prompt = f"Reply with 'Action:' or 'Final Answer:'. {TASK}"
    while "Final Answer:" not in (text := say(prompt)):
        prompt += f"\n{text}\nObservation: {balance()}"
    print(text.partition("Final Answer:")[2])


def acts_in_text():
    history = [user(f"Reply with 'Action:' or 'Final Answer:'. {TASK}")]
    while "Final Answer:" not in (message := ask(*history)[0])["content"]:
        history += [message, user(f"Observation: {balance()}")]
    print(message["content"].partition("Final Answer:")[2])


def looks_up_first():
    print(say(f"Answer from these records. {TASK} Records: {balance()}"))


def passes_on_a_cut_text():
    print(say(f"Put this in a headline: {say('Tell the story.')}"))


def has_it_repaired():
    text = say("Give the record as JSON.")
    while not text.endswith("}"):
        text = say(f"Mend this, and print only the result: {text}")
    print(json.loads(text)["owner"])


def continues(joins=True):
    history, text = [user("Tell the story.")], ""
    while True:
        message, whole = ask(*history)
        text = text * joins + message["content"]
        if whole:
            return print(text)
        history += [message, user("Weiter, bitte." if joins else "Noch einmal, bitte.")]


def asks_for_all_of_it():
    continues(joins=False)


def falls_back():
    def ask_either(*history, tools):
        try:
            return ask(*history, tools=tools)
        except HTTPError:
            return ask_claude(history)

    converse(ask=ask_either)


def ask_claude(history):
    def translate(message):
        if message["role"] == "tool":
            result = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
            return user([{"type": "tool_result", **result}])
        uses = [
            {"type": "tool_use", "id": call["id"], "name": "balance", "input": {"account": "A1"}}
            for call in message.get("tool_calls", ())
        ]
        return {"role": message["role"], "content": uses or message["content"]}

    tools = [{"name": "balance", "input_schema": SCHEMA}]
    body = {"model": "other", "system": "Be brief.", "messages": list(map(translate, history))}
    block = fetch("/v1/messages", body | {"tools": tools})["content"][-1]
    if block["type"] == "text":
        return {"content": block["text"]}, True
    call = {"id": block["id"], "function": {"name": "balance", "arguments": '{"account": "A1"}'}}
    return {"role": "assistant", "tool_calls": [call]}, True


def chats(shortens=False):
    history = []
    for question in ("Tell the story.", "Name a river.", "Name a town."):
        history.append(user(question))
        try:
            history.append(ask(*history)[0])
        except HTTPError as error:
            if not shortens:
                print(error)
                continue
            history.append(ask(*history[-1:], model="longer")[0])
        print(history[-1]["content"])


def shortens():
    chats(shortens=True)


def stores(answers=lambda calls: calls):
    body = {"model": "m", "input": TASK, "tools": [{"type": "function", **FUNCTION}]}
    while True:
        reply = fetch("/v1/responses", body)
        if not (calls := [item for item in reply["output"] if item["type"] == "function_call"]):
            return print(reply["output"][0]["content"][0]["text"])
        results = [
            {"type": "function_call_output", "call_id": call["call_id"], "output": balance()}
            for call in answers(calls)
        ]
        body |= {"previous_response_id": reply["id"], "input": results or "Go on."}


def stores_and_skips():
    stores(lambda calls: [call for call in calls if call["name"] == "balance"])


def sends_empty_turns():
    empty = {"role": "assistant", "content": None}
    converse(ask=lambda *history, tools: ask(user("Hello."), empty, *history, tools=tools))


def refreshes_its_token(then=balance):
    def result():
        try:
            return json.dumps(fetch("/balance?account=A1"))
        except HTTPError:
            form = urlencode({"grant_type": "refresh_token", "refresh_token": "r"}).encode()
            assert fetch("/oauth/token", form)["access_token"]
            return then()

    converse(result)


def refreshes_and_guesses():
    refreshes_its_token(lambda: '{"balance": 0}')


def asks_for_advice():
    try:
        print(fetch("/balance?account=A1"))
    except HTTPError as error:
        sys.exit(say(f"Explain to a customer: {error}"))


globals()[sys.argv[1]]()
