"""Runs a command under chaos."""
