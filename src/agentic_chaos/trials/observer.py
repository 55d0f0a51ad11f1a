"""Progress, for whoever started the trials."""


class Observer:
    """Hears how trials are going. This one says nothing."""

    def note(self, text: str) -> None:
        """Something that the user should know now."""

    def phase(self, name: str, trials: int) -> None:
        """This many trials begin."""

    def ended(self, *, failed: bool) -> None:
        """One of them has ended."""
