"""The door in front of requests' custom adapters. Its stock adapter passes urllib3's door."""

import sys
from http.client import RemoteDisconnected
from typing import Any

from agentic_chaos.intercept import in_process
from agentic_chaos.intercept.bugs import blaming_slips
from agentic_chaos.intercept.door import Door, Method, admit, leads_to
from agentic_chaos.intercept.driver import without_length
from agentic_chaos.intercept.libraries.socket_reply import BLOCK, SocketPort, blocks
from agentic_chaos.intercept.libraries.urllib3_door import inspect_body, text_pairs, wrap_reply
from agentic_chaos.intercept.port import run_blocking
from agentic_chaos.protocols.http import Head, Request, unframed
from agentic_chaos.protocols.steps import Cause, Handler


def install(requests: Any, door: Door) -> None:
    stock = requests.adapters.HTTPAdapter

    def wrap(original: Method) -> Method:
        def get_adapter(session: Any, url: str) -> Any:
            adapter = original(session, url)
            handler = door.handler
            if handler is None or not url.lower().startswith("http"):
                return adapter
            if leads_to(adapter, stock, "send") and not _sends_by_itself(adapter, stock):
                return adapter
            return _Fronted(requests, adapter, handler)

        return get_adapter

    door.patch(requests.Session, "get_adapter", wrap)


def _sends_by_itself(adapter: Any, stock: type) -> bool:
    """Whether a subclass has replaced `send` with code that calls neither it nor urllib3."""
    send = type(adapter).send
    code = getattr(send, "__code__", None)
    if not isinstance(adapter, stock) or code is None or code.co_name != "send":
        return False
    calls_on = "super" in code.co_names or {"send", "urlopen"} & {*code.co_names}
    return not calls_on and not hasattr(send, "__wrapped__")


class _Fronted:
    def __init__(self, requests: Any, adapter: Any, handler: Handler) -> None:
        self._requests = requests
        self._adapter = adapter
        self._handler = handler

    def __getattr__(self, name: str) -> Any:
        return getattr(self._adapter, name)

    def send(self, request: Any, **options: Any) -> Any:
        async def probe(send: Method) -> None:
            send(self._requests.Request(in_process.PROBE.method, in_process.PROBE.url).prepare())

        if run_blocking(in_process.has_app(self._adapter, "send", probe)):
            return self._adapter.send(request, **options)
        with blaming_slips(self._handler):
            return _AdapterPort(self._requests, self._adapter, request, options).call(self._handler)


class _AdapterPort(SocketPort):
    _response: Any = None

    def __init__(self, requests: Any, adapter: Any, request: Any, options: dict[str, Any]) -> None:
        self._requests = requests
        self._adapter = adapter
        self._request = self._outgoing = request
        self._options = options
        timeout = options.get("timeout")
        timeout = timeout[1] if isinstance(timeout, tuple) else getattr(timeout, "_read", timeout)
        self.timeout = timeout if isinstance(timeout, int | float) else None

    def call(self, handler: Handler) -> Any:
        requests, request, urllib3 = self._requests, self._request, sys.modules["urllib3"]
        headers = text_pairs(request.headers)
        body, sendable = inspect_body(request.body, headers, BLOCK)
        if sendable is not request.body:
            self._outgoing = request.copy()
            self._outgoing.body = sendable
        driver = admit(handler, self, request.method, request.url, headers, body)
        if driver is None:
            return self._adapter.send(self._outgoing, **self._options)
        try:
            reply = self.reply(driver, request.method)
        except TimeoutError as error:
            raise requests.ReadTimeout(error, request=request) from error
        except RemoteDisconnected as error:
            aborted = urllib3.exceptions.ProtocolError("Connection aborted.", error)
            raise requests.ConnectionError(aborted, request=request) from error
        raw = wrap_reply(urllib3, reply, preload_content=False, request_method=request.method)
        response, self._response = self._response, None
        if not driver.relaying:
            return requests.adapters.HTTPAdapter.build_response(self._adapter, request, raw)
        if response._content is False:
            response.raw = raw
        else:
            raw.read()
        return response

    async def send(self, request: Request | None) -> Head:
        outgoing = self._outgoing
        if request is not None:
            outgoing = outgoing.copy()
            outgoing.method, outgoing.url, outgoing.body = request.method, request.url, request.body
            outgoing.headers = self._requests.structures.CaseInsensitiveDict(request.headers)
        response = self._response = self._adapter.send(outgoing, **self._options)
        raw = self._raw = response.raw
        # The raw reply's headers keep repeated cookies apart.
        headers = text_pairs(getattr(raw, "headers", response.headers))
        if response._content is not False or raw is None:
            self._chunks = iter([response.content or b""])
        elif hasattr(raw, "stream"):
            self._chunks = raw.stream(BLOCK, decode_content=False)
            return Head(response.status_code, without_length(headers))
        else:
            self._chunks = blocks(raw)
        return Head(response.status_code, unframed(headers))

    async def read(self) -> bytes:
        return next(filter(None, self._chunks), b"")

    def exhausted(self) -> bool:
        return False

    async def close(self) -> None:
        for name in ("close", "release_conn"):
            if hasattr(self._raw, name):
                getattr(self._raw, name)()

    def connect_error(self, reason: OSError) -> Exception:
        error: Exception = self._requests.ConnectionError(reason, request=self._request)
        return error

    def cause(self, error: Exception) -> Cause:
        if isinstance(error, self._requests.ConnectTimeout):
            return "unreachable"
        timeouts = self._requests.Timeout, sys.modules["urllib3"].exceptions.ReadTimeoutError
        return "timeout" if isinstance(error, timeouts) else super().cause(error)
