"""AgentGauntlet's API, over the agentic-chaos engine."""
