"""The one service behind a proxy: its address, and how it is reached."""

import os
import ssl
from base64 import b64encode
from functools import cache
from typing import Any
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from agentic_chaos.errors import UsageError
from agentic_chaos.traffic.door import untouched
from agentic_chaos.wire.http import Headers, header

MAX_HEADER = 65_536
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_AUTOMATIC = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")
_CONNECT_SECONDS = 30


class Upstream:
    """Raises UsageError for a bad URL. Every request goes to this origin, whatever it says."""

    def __init__(self, text: str, silence_limit: float | None = None) -> None:
        url = _parse(text)
        self.origin = str(url.origin())
        self.prefix = url.raw_path.rstrip("/")
        self._query = url.raw_query_string
        self._login = None
        if url.raw_user or url.raw_password:
            login = unquote(f"{url.raw_user or ''}:{url.raw_password or ''}")
            self._login = "Basic " + b64encode(login.encode()).decode()
        self._tls = _tls_context(*_trusted_file()) if url.scheme == "https" else True
        self._proxy = _proxy_for(url)
        self._silence_limit = silence_limit
        self._session: aiohttp.ClientSession | None = None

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
        self, method: str, url: str, headers: Headers, body: Any
    ) -> aiohttp.ClientResponse:
        if self._login and header(headers, "authorization") is None:
            headers = [*headers, ("Authorization", self._login)]
        session = self._session or self._open()
        with untouched():
            return await session.request(
                method, URL(url, encoded=True), headers=headers, data=body, allow_redirects=False
            )

    def _open(self) -> aiohttp.ClientSession:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            timeout=aiohttp.ClientTimeout(
                sock_connect=_CONNECT_SECONDS, sock_read=self._silence_limit
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_AUTOMATIC,
            auto_decompress=False,
            proxy=self._proxy,
            max_line_size=MAX_HEADER,
            max_field_size=MAX_HEADER,
        )
        # aiohttp would send a GET, PUT or DELETE again after a drop, unseen by the handler.
        self._session._retry_connection = False
        return self._session

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()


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


def _proxy_for(url: URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise UsageError(
            f"The environment names a {proxy.partition(':')[0]} proxy, and only HTTP proxies work. "
            f"Set {url.scheme.upper()}_PROXY to one, or add {url.host} to NO_PROXY."
        )
    return proxy


def _trusted_file() -> tuple[str, str | None]:
    name = next((name for name in _CA_VARIABLES if os.environ.get(name)), "SSL_CERT_DIR")
    return name, os.environ.get(name)


@cache  # loading certificates takes longer than a whole trial
def _tls_context(variable: str, path: str | None) -> ssl.SSLContext:
    try:
        if path and os.path.isdir(path):
            return ssl.create_default_context(capath=path)
        return ssl.create_default_context(cafile=None if variable == "SSL_CERT_DIR" else path)
    except OSError as error:
        raise UsageError(f"{variable} names {path}, which holds no usable certificates.") from error
