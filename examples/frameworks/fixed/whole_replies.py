"""Makes the OpenAI SDK retry a reply that is broken, empty or cut short, as it does a 502."""

import openai


def is_whole(reply):
    if "<tool_call>" in str(reply):  # Some servers leave a tool call in the text.
        return False
    if "output" in reply:  # The Responses API.
        said = any(item.get("name") or item.get("content") for item in reply["output"])
        return said and reply["status"] == "completed"
    choice = reply["choices"][0]
    said = choice["message"].get("content") or choice["message"].get("tool_calls")
    return said and choice["finish_reason"] in ("stop", "tool_calls")


def check(response):
    try:
        whole = is_whole(response.json())
    except (ValueError, LookupError):
        whole = False
    if response.status_code == 200 and not whole:
        response.status_code = 502
    if response.status_code == 429 and "insufficient_quota" in response.text:
        response.status_code = 402  # No retry can mend it.


def checking_http_client():
    async def read_and_check(response):
        await response.aread()
        check(response)

    return openai.DefaultAsyncHttpxClient(event_hooks={"response": [read_and_check]})
