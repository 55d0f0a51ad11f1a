"""Bug: the text of a broken stream is kept, so the retry's text is added to it."""

import json
import os
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import common
import plain

URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
BODY = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "A headline?"}]}
pieces = []


def connect():
    request = Request(URL, json.dumps(BODY).encode(), {"Content-Type": "application/json"})
    try:
        return urlopen(request, timeout=common.TIMEOUT)
    except HTTPError as error:
        error.msg = error.read().decode()  # Only the body tells a spent quota from a rate limit.
        raise


def listen():
    with connect() as stream:
        for line in stream:
            for choice in json.loads(line[6:])["choices"] if line.startswith(b"data: {") else ():
                pieces.append(choice["delta"].get("content") or "")
                if choice.get("finish_reason") == "stop" and any(pieces):
                    return
    raise ValueError("the stream ended early")


plain.patiently(listen)
print(json.dumps({"headline": "".join(pieces).upper()}))
