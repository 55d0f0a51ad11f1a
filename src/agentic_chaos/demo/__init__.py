"""The offline tour. Its two agents are standalone scripts, meant to be read and copied."""
