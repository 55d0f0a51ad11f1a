"""Keeps a trial from changing anything. docs/sandbox.md says what each level gives."""
