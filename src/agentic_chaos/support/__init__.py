"""Small helpers that know nothing of faults or agents."""
