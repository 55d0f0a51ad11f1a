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
        super().__init__(saved, agent, concealer)

    def hidden(self, text: str, name: str = "") -> str:
        return MASK if _LOST.fullmatch(name) else self._redactor.json({name: text})[name]

    def _look_at(self, call: Call) -> None:
        known = len(self._redactor.known)
        self._redactor.learn(each.value for each in finder.in_headers(call.request.headers))
        self.bindings += len(self._redactor.known) - known

    def _bind(self, value: str, stand_in: str) -> None:
        self._redactor.learn([value])
