"""The one service behind a proxy: its address, and how it is reached."""

import asyncio
import os
import ssl
from base64 import b64encode
from collections.abc import AsyncIterable
from contextlib import suppress
from functools import cache
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from agentic_chaos.intercept.proxy.reply import IdleConnections, UpstreamReply
from agentic_chaos.protocols.http import Headers, header
from agentic_chaos.support.errors import UsageError

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30)


class Unreachable(ConnectionError):
    """No connection was made, so the request never left."""


class Upstream:
    """Raises UsageError for a bad URL. Every request goes to this origin, whatever it says.

    `at` is where its client meant to connect: to the origin or, with `via_proxy`, to a proxy.
    """

    def __init__(
        self,
        text: str,
        silence_limit: float | None = None,
        at: tuple[str, int] | None = None,
        via_proxy: bool = False,
    ) -> None:
        url = _parse(text)
        self.origin = str(url.origin())
        self.prefix = url.raw_path.rstrip("/")
        self._query = url.raw_query_string
        self._root = self.origin + "/"
        self._login = _basic_login(url)
        self._tls = trusting_context(widely=at is not None) if url.scheme == "https" else True
        self._proxy = _proxy_for(url) if at is None or via_proxy else None
        if at and via_proxy:  # The environment's entry may have the login that it needs.
            if not (self._proxy and self._proxy.port == at[1]):
                self._proxy = URL.build(scheme="http", host=at[0], port=at[1])
            at = None
        self._name = url.raw_host if at and url.scheme == "https" else None
        self._place = url.origin().with_host(at[0]).with_port(at[1]) if at else url.origin()
        self._own_headers = [("Host", url.host_port_subcomponent or "")]
        # An HTTP proxy is asked for the whole URL. For HTTPS, the connector tunnels through it.
        self._via_proxy = self._proxy is not None and url.scheme == "http"
        if self._proxy and self._via_proxy and (login := _basic_login(self._proxy)):
            self._own_headers.append(("Proxy-Authorization", login))
        self._silence_limit = silence_limit
        self._connector: aiohttp.TCPConnector | None = None
        self._idle = IdleConnections()

    def url_for(self, target: str) -> str:
        """The URL for a request target in origin form, which starts with a slash."""
        url = self.origin + self.prefix + target
        return f"{url}{'&' if '?' in target else '?'}{self._query}" if self._query else url

    def target_for(self, location: str) -> str | None:
        """The proxy's own target for a redirect that stays on this upstream."""
        for base in (self.origin + self.prefix, self.prefix):
            target = location[len(base) :]
            if location.startswith(base + "/") and target[1:2] not in ("/", "\\"):
                return target
        return None

    async def send(
        self, method: str, url: str, headers: Headers, body: bytes | AsyncIterable[bytes]
    ) -> UpstreamReply:
        """Send one request, once, and wait for the head of its reply."""
        if not url.startswith(self._root):
            raise RuntimeError("The proxy sends requests to its own upstream only.")
        target = url if self._via_proxy else url[len(self.origin) :]
        headers = [*self._own_headers, *headers]
        if self._login and header(headers, "authorization") is None:
            headers.append(("Authorization", self._login))
        reply = UpstreamReply(self._idle.take() or await self._connect(), self._idle)
        return await reply.fetch(method, target, headers, body, self._silence_limit)

    async def _connect(self) -> Connection:
        self._connector = self._connector or aiohttp.TCPConnector(limit=0, ssl=self._tls)
        loop = asyncio.get_running_loop()
        route = aiohttp.ClientRequest(
            "GET", self._place, proxy=self._proxy, server_hostname=self._name, loop=loop
        )
        try:
            return await self._connector.connect(route, [], _TIMEOUT)
        except (aiohttp.ClientError, OSError, asyncio.TimeoutError) as error:
            raise Unreachable(_reason(error)) from error

    async def close(self) -> None:
        self._idle.close()
        if self._connector is not None:
            await self._connector.close()


def _reason(error: Exception) -> str:
    # aiohttp's own messages can quote a proxy's URL, password included.
    cause = getattr(error, "certificate_error", None) or getattr(error, "os_error", None)
    return str(cause or type(error).__name__)


def _basic_login(url: URL) -> str | None:
    if not (url.raw_user or url.raw_password):
        return None
    login = unquote(f"{url.raw_user or ''}:{url.raw_password or ''}")
    return "Basic " + b64encode(login.encode()).decode()


def _parse(text: str) -> URL:
    # The URL is not quoted back: it may hold a password or a key.
    advice = "Give one such as https://api.openai.com or http://127.0.0.1:8000."
    try:
        url = URL(text.strip())
        usable = url.scheme in ("http", "https") and url.host and url.port and " " not in url.host
    except ValueError as error:
        raise UsageError(f"The upstream URL has a bad host or port. {advice}") from error
    if not usable:
        raise UsageError(f"The upstream URL needs http:// or https:// and a host. {advice}")
    return url


def _proxy_for(url: URL) -> URL | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise UsageError(
            f"The environment names a {proxy.partition(':')[0]} proxy, and only HTTP proxies work. "
            f"Set {url.scheme.upper()}_PROXY to one, or add {url.host} to NO_PROXY."
        )
    try:
        return URL(proxy)
    except ValueError as error:
        raise UsageError(f"{url.scheme.upper()}_PROXY is not a valid URL.") from error


def trusting_context(*, widely: bool) -> ssl.SSLContext:
    """`widely` is for a client of any kind: it trusts whichever file that client might."""
    name = next((name for name in _CA_VARIABLES if os.environ.get(name)), "SSL_CERT_DIR")
    others = (*_CA_VARIABLES, "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE") * widely
    extra = frozenset(filter(None, map(os.environ.get, others))) - {os.environ.get(name)}
    return _tls_context(name, os.environ.get(name), extra)


@cache  # loading certificates takes longer than a whole trial
def _tls_context(variable: str, path: str | None, extra: frozenset[str]) -> ssl.SSLContext:
    try:
        if path and os.path.isdir(path):
            context = ssl.create_default_context(capath=path)
        else:
            context = ssl.create_default_context(
                cafile=None if variable == "SSL_CERT_DIR" else path
            )
    except OSError as error:
        raise UsageError(f"{variable} names {path}, which holds no usable certificates.") from error
    for other in extra:
        with suppress(OSError):  # It may be meant for another program.
            context.load_verify_locations(other)
    return context
