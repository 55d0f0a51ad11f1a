"""Running proxies from synchronous code: in the foreground, or on a thread of their own."""

import asyncio
import gc
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from agentic_chaos.intercept.proxy.server import Proxy
from agentic_chaos.protocols.steps import Handler
from agentic_chaos.support.serving import loop_thread, new_loop

_YOUNG_OBJECTS = 10_000


def serve(
    handler: Handler,
    upstream_url: str,
    host: str,
    port: int,
    on_ready: Callable[[str], object],
    **options: Any,
) -> None:
    """Serve until SIGINT or SIGTERM. `on_ready` gets the proxy's URL; `options` are `Proxy`'s."""
    proxy = Proxy(handler, upstream_url, host, port, **options)
    _allow_many_sockets()
    loop = new_loop()
    stopping = asyncio.Event()
    on_main_thread = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    before = {number: signal.getsignal(number) for number in signals}
    thresholds = gc.get_threshold()
    try:
        # At the default of 700, the requests in flight alone set off collection after collection.
        gc.set_threshold(max(thresholds[0], _YOUNG_OBJECTS))
        loop.run_until_complete(proxy.start())
        try:
            for number in signals:
                with suppress(NotImplementedError):  # Windows: Ctrl-C is a KeyboardInterrupt
                    loop.add_signal_handler(number, stopping.set)
            on_ready(proxy.url)
            with suppress(KeyboardInterrupt):
                loop.run_until_complete(stopping.wait())
        finally:
            loop.run_until_complete(proxy.stop())
    finally:
        gc.set_threshold(*thresholds)
        loop.close()
        for number, earlier in before.items():
            signal.signal(number, earlier)


class ProxyHandle(NamedTuple):
    url: str
    close: Callable[[], None]
    """Stops the proxy and ends its open exchanges. Not to be called from its own handler."""


class ProxyThread:
    """One thread that hosts any number of private proxies. Safe to use from any other thread."""

    def __enter__(self) -> "ProxyThread":
        self._resources = ExitStack()
        self._run = self._resources.enter_context(loop_thread("proxy"))
        self._open: set[Proxy] = set()
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            for proxy in list(self._open):
                self._close(proxy)

    def open(self, handler: Handler, upstream_url: str, **options: Any) -> ProxyHandle:
        """A proxy on a free loopback port. `options` are `Proxy`'s."""
        proxy = Proxy(handler, upstream_url, **options)
        self._run(proxy.start())
        self._open.add(proxy)
        return ProxyHandle(proxy.url, lambda: self._close(proxy))

    def _close(self, proxy: Proxy) -> None:
        try:
            self._open.remove(proxy)
        except KeyError:
            return
        self._run(proxy.stop())


def _allow_many_sockets() -> None:
    """Each open stream takes two, and the usual soft limit is 1,024 or less."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 65_536 if hard == resource.RLIM_INFINITY else hard
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
