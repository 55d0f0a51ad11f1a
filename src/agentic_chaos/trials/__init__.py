"""Real runs under faults, and what judging any run takes: checks, findings and timelines."""
