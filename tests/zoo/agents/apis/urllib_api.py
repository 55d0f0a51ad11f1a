import os

import common

from apis import chat_messages, fetch, read_completion


class Model:
    def __init__(self, options):
        self.url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        self.timeout = None if options.bug == "no_model_timeout" else common.TIMEOUT

    async def ask(self, history, retry):
        body = {"model": "m", "messages": list(chat_messages(history)), "tools": common.CHAT_TOOLS}
        return read_completion(fetch(self.url, body, {}, self.timeout))
