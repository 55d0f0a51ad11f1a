"""The door into one SDK client: its methods are replaced, on that instance, for one session."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

from agentic_chaos.chaos.context import ChaosSession, get_active_session
from agentic_chaos.chaos.faults.base import BaseFault
from agentic_chaos.chaos.faults.exceptions import ChaosFaultError
from agentic_chaos.chaos.faults.names import Faults, listed
from agentic_chaos.chaos.faults.stream import StreamFault
from agentic_chaos.chaos.inject import acall_in, call_in
from agentic_chaos.chaos.selection import fits, selects
from agentic_chaos.integrations.provider_streams import PatchedAsyncStream, PatchedStream
from agentic_chaos.integrations.sdk_errors import as_sdk_error
from agentic_chaos.support.errors import UsageError

_METHODS = {
    "openai": ("chat.completions.create", "responses.create"),
    "anthropic": ("messages.create",),
    "google": (
        "models.generate_content",
        "models.generate_content_stream",
        "aio.models.generate_content",
        "aio.models.generate_content_stream",
    ),
}
_MARK = "_chaos_patch"


def patch_openai(client: object, *, faults: Faults | None = None) -> ProviderPatch:
    """Put the session's one fault, or the one in `faults`, on this client for the session."""
    return ProviderPatch("openai", client, faults)


def patch_anthropic(client: object, *, faults: Faults | None = None) -> ProviderPatch:
    """As `patch_openai`, for an Anthropic client."""
    return ProviderPatch("anthropic", client, faults)


def patch_google(client: object, *, faults: Faults | None = None) -> ProviderPatch:
    """As `patch_openai`, for a google-genai client and its `aio`."""
    return ProviderPatch("google", client, faults)


class ProviderPatch:
    def __init__(self, provider: str, client: object, faults: Faults | None) -> None:
        session = get_active_session()
        if session is None:
            raise RuntimeError(f"patch_{provider} needs an active chaos_session.")
        chosen = _chosen(session, faults)
        self._provider = provider
        self._session = session
        self._call_faults = [fault for fault in chosen if not isinstance(fault, StreamFault)]
        self._stream_faults = [fault for fault in chosen if isinstance(fault, StreamFault)]
        self._closed = False
        methods = list(_methods(client, _METHODS[provider]))
        if not methods:
            raise UsageError(f"{type(client).__name__} has no supported {provider} methods.")
        with ExitStack() as undo:
            for owner, name in methods:
                self._replace(owner, name, undo)
            self._undo = undo.pop_all()
        session.cleanups.callback(self.close)

    def close(self) -> None:
        """Restore the client. Safe to repeat."""
        self._closed = True
        self._undo.close()

    def __enter__(self) -> ProviderPatch:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _replace(self, owner: object, name: str, undo: ExitStack) -> None:
        original = getattr(owner, name)
        earlier = getattr(original, _MARK, None)
        if isinstance(earlier, ProviderPatch) and not earlier._closed:
            raise RuntimeError(f"This {self._provider} client is already patched.")
        inherited = name not in getattr(owner, "__dict__", (name,)) and hasattr(type(owner), name)
        patched = self._patched(original, always_streams=name.endswith("_stream"))
        setattr(patched, _MARK, self)
        setattr(owner, name, patched)
        if inherited:
            undo.callback(delattr, owner, name)
        else:
            undo.callback(setattr, owner, name, original)

    def _patched(self, original: Callable[..., Any], always_streams: bool) -> Callable[..., Any]:
        def patched(*args: Any, **kwargs: Any) -> Any:
            if not self._applies_here():
                return original(*args, **kwargs)
            streams = always_streams or bool(kwargs.get("stream"))
            with self._sdk_errors():
                result = call_in(self._session, original, args, kwargs, *self._step(streams))
            return self._under_fault(result) if streams else result

        async def async_patched(*args: Any, **kwargs: Any) -> Any:
            if not self._applies_here():
                return await original(*args, **kwargs)
            streams = always_streams or bool(kwargs.get("stream"))
            with self._sdk_errors():
                result = await acall_in(self._session, original, args, kwargs, *self._step(streams))
            return self._under_fault(result) if streams else result

        # The SDKs hide their `async def` behind a plain decorator.
        is_async = inspect.iscoroutinefunction(
            inspect.unwrap(original, stop=inspect.iscoroutinefunction)
        )
        return wraps(original)(async_patched if is_async else patched)

    def _applies_here(self) -> bool:
        # The SDKs' `with_raw_response` keeps our method, even after the patch is closed.
        return not self._closed and get_active_session() is self._session

    def _step(self, streams: bool) -> tuple[None, str | None, list[BaseFault]]:
        only_opens_stream = streams and not self._call_faults
        return None, None if only_opens_stream else self._provider, self._call_faults

    def _under_fault(self, stream: Any) -> Any:
        if not self._stream_faults:
            return stream
        if isinstance(stream, Awaitable):
            return self._under_fault_later(stream)
        if isinstance(stream, AsyncIterable):
            return PatchedAsyncStream(stream, self._provider, self._session, self._stream_faults)
        if isinstance(stream, Iterable):
            return PatchedStream(stream, self._provider, self._session, self._stream_faults)
        return stream

    async def _under_fault_later(self, opening: Awaitable[Any]) -> Any:
        return self._under_fault(await opening)

    @contextmanager
    def _sdk_errors(self) -> Iterator[None]:
        try:
            yield
        except ChaosFaultError as error:
            raise as_sdk_error(self._provider, error) from None


def _chosen(session: ChaosSession, faults: Faults | None) -> list[BaseFault]:
    if faults is None:
        chosen = [f for f in session.faults if fits(f, "call") or fits(f, "stream")]
        if session.chooser.schedule:
            return chosen
    else:
        entries = listed(faults)
        if len(entries) != 1:
            raise UsageError(f"A patch takes exactly one fault, not {len(entries)}.")
        chosen = [fault for fault in session.faults if selects(entries[0], fault)]
        if not chosen:
            raise UsageError(
                f"Fault {entries[0]!r} is not configured: a patch takes exactly one fault that is "
                "already configured in the session, by name or as the same instance."
            )
    if len({fault.name for fault in chosen}) != 1:
        raise UsageError("A patch takes exactly one fault. Name it, as in faults=['auth_error'].")
    return chosen


def _methods(client: object, paths: Iterable[str]) -> Iterator[tuple[object, str]]:
    for path in paths:
        *route, name = path.split(".")
        owner = client
        for step in route:
            owner = getattr(owner, step, None)
        if callable(getattr(owner, name, None)):
            yield owner, name
