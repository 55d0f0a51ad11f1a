"""Runs an agent under faults and traces it: once, or as many trials, here or on a cluster."""
