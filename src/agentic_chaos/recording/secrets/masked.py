"""A recording of format 1 has one mask for all its secrets, so none can be put back."""

import re

from agentic_chaos.process.agent import Agent
from agentic_chaos.protocols.call import Call
from agentic_chaos.recording.file import Recording
from agentic_chaos.recording.secrets.concealer import Concealer
from agentic_chaos.recording.secrets.restorer import Secrets
from agentic_chaos.support.redact import MASK, Redactor, finder

# It lost every field of these names, whatever the value.
_LOST = re.compile(
    r"key|(?:x[-_])?api[-_]?key|(?:(?:access|refresh|auth|id|session|bearer|api)[-_]?)?token"
    r"|authorization(?:_token)?|(?:client[-_]?)?secret(?:[-_]?key)?|private[-_]?key|password|passwd"
    r"|sig|signature|x-amz-(?:signature|credential|security-token)",
    re.IGNORECASE,
)


class MaskedSecrets(Secrets):
    """Requests are compared with their secrets masked."""

    def __init__(self, saved: Recording, agent: Agent, concealer: Concealer) -> None:
        self._redactor = Redactor(agent.environment())
        self._redactor.learn_assigned(agent.command)
        self._compared: list[bytes] = []
        """The URLs and bodies of the requests so far."""
        super().__init__(saved, agent, concealer)

    def hidden(self, text: str, name: str = "") -> str:
        return MASK if _LOST.fullmatch(name) else self._redactor.json({name: text})[name]

    def _look_at(self, call: Call) -> None:
        self._compared += [call.request.url.encode(), self._unseen.rest_of(call.body)]
        for secret in finder.in_headers(call.request.headers):
            known = len(self._redactor.known)
            self._redactor.learn([secret.value])
            # A signature is new in each request, and changes nothing that has been compared.
            if len(self._redactor.known) > known:
                self.bindings += any(secret.value.encode() in text for text in self._compared)

    def _bind(self, value: str, stand_in: str) -> None:
        self._redactor.learn([value])
