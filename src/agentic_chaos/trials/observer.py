"""Progress, for whoever started the trials."""

from agentic_chaos.verdict.judge import Symptom


class Observer:
    """Hears how trials are going. This one says nothing."""

    def note(self, text: str) -> None:
        """Something that the user should know now."""

    def phase(self, name: str, trials: int) -> None:
        """This many trials begin."""

    def ended(self, *, failed: bool) -> None:
        """One of them has ended."""

    def found(self, symptom: Symptom, schedule: str) -> None:
        """A finding has been confirmed. The result may yet give it a smaller schedule."""
