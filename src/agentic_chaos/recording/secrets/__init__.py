"""A recording holds a stand-in for each secret: a text of the same shape, the same everywhere.

`Concealer` takes secrets out before anything is saved. `Secrets` puts back, in memory, those that
today's agent turns out to have, so that taking ordinary data for a secret does no harm.
"""

from agentic_chaos.process.agent import Agent
from agentic_chaos.recording.file import Recording
from agentic_chaos.recording.secrets.concealer import Concealer
from agentic_chaos.recording.secrets.masked import MaskedSecrets
from agentic_chaos.recording.secrets.restorer import Secrets
from agentic_chaos.support.redact import MASK, Redactor

__all__ = ["Secrets", "secrets_of"]


def secrets_of(recording: Recording, agent: Agent, redactor: Redactor | None = None) -> Secrets:
    """A recording that was just made loses its secrets here, with those that `redactor` knows."""
    concealer = Concealer(recording, agent.environment())
    if not recording.stored:
        recording = concealer.grown(redactor or Redactor({}))
    return (MaskedSecrets if MASK in recording.stand_ins else Secrets)(recording, agent, concealer)
