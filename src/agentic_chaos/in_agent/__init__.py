"""The hooks that run inside the agent's own Python processes. Standard library only."""
