"""Doors on the wire: HTTP libraries, the proxy and MCP over stdio."""
