"""What the next message on the link carries along, so that it needs no message of its own."""

from typing import Any

sources: dict[str, str] = {}
"""The path of each of the agent's files that has newly been named."""
ran: dict[str, int] = {}
"""How often each of the agent's lines has run since the last message, where that is counted."""


def take() -> dict[str, Any]:
    pending: dict[str, dict[str, Any]] = {"sources": sources, "ran": ran}
    # Other threads may add to them or take from them meanwhile.
    return {
        name: {key: value for key in list(entries) if (value := entries.pop(key, None))}
        for name, entries in pending.items()
        if entries
    }
