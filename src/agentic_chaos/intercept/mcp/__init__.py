"""Doors for MCP over stdio."""
