"""The door for any language: a reverse proxy in front of one upstream."""

from agentic_chaos.intercept.proxy.hosting import ProxyHandle, ProxyThread, serve
from agentic_chaos.intercept.proxy.server import Proxy

__all__ = ["Proxy", "ProxyHandle", "ProxyThread", "serve"]
