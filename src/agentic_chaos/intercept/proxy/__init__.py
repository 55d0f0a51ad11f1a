"""The door for any language: a reverse proxy in front of one upstream."""

from typing import TYPE_CHECKING

from agentic_chaos.support.lazy import exports

if TYPE_CHECKING:
    from agentic_chaos.intercept.proxy.hosting import ProxyHandle as ProxyHandle
    from agentic_chaos.intercept.proxy.hosting import ProxyThread as ProxyThread
    from agentic_chaos.intercept.proxy.hosting import serve as serve
    from agentic_chaos.intercept.proxy.server import Proxy as Proxy
else:
    __getattr__, __dir__ = exports(__name__)
