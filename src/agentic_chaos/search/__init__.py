"""explore: every fault at every call."""
