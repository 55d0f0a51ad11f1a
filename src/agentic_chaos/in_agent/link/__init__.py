"""The agent's end of the link to the process that launched it."""
