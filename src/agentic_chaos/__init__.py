"""Break an LLM agent's calls on purpose, and judge what it does."""
