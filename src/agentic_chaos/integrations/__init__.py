"""Doors into provider SDK clients, and bridges to other tools."""
