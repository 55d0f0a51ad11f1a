"""What the user has said of the agent's traffic."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.classify import Classifier, url_matches


class Scope(NamedTuple):
    """Each field is also an option. All but `idempotency_key` hold globs."""

    target: Sequence[str] = ()
    ignore: Sequence[str] = ()
    read_only: Sequence[str] = ()
    write: Sequence[str] = ()
    idempotency_key: Sequence[str] = ()
    allow_writes: Sequence[str] = ()

    @classmethod
    def of(cls, **given: Any) -> "Scope":
        """Each value may be None, one string or several."""
        return cls(**{n: (v,) if isinstance(v, str) else tuple(v or ()) for n, v in given.items()})

    def classifier(self) -> Classifier:
        return Classifier(**{name: getattr(self, name) for name in self._fields[:-1]})

    def allows(self, write: Call) -> bool:
        return bool(self.allow_writes) and url_matches(write.request.url, self.allow_writes)
