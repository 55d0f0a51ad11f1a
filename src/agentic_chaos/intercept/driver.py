"""Carries out one exchange's steps through a port. Every door shares this logic."""

import errno
import os
from contextvars import ContextVar
from typing import Any

from agentic_chaos.intercept import orphans, pacing
from agentic_chaos.intercept.bugs import SLIPS, OwnBug, blame, blame_if_ours
from agentic_chaos.intercept.port import Port
from agentic_chaos.protocols import steps
from agentic_chaos.protocols.http import Head, Headers, Request, without_headers
from agentic_chaos.protocols.steps import Cause, Exchange, Handler, Interrupted, Step

_LENGTHS = ("content-length", "transfer-encoding")

sending: ContextVar[list[Request] | None] = ContextVar("sending", default=None)
"""Holds the request that a port is sending, so that a door further down can recognise it."""


def has_body(method: str, status: int) -> bool:
    return method != "HEAD" and status not in (204, 304)


def without_length(headers: Headers) -> Headers:
    return without_headers(headers, _LENGTHS)


def _connect_failure(why: str) -> OSError:
    import socket

    if why == "unresolved":
        return socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return OSError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))


def start(handler: Handler, request: Request, port: Port, editable: bool = True) -> "Driver | None":
    """The driver for `request`, or None if the handler leaves it alone."""
    orphans.end_all()
    try:
        exchange = handler.open(request)
    except Exception as error:
        raise blame(handler, error)  # noqa: B904
    if exchange is None:
        return None
    pacing.current.call_started()
    return Driver(handler, exchange, request, port, editable)


class Driver:
    """Await `answer` once, then `read` until b"". `close` is for a client that leaves early.

    A method that raises has already ended the exchange and let go of the real reply.
    """

    relaying = False
    """The answer is the real reply, untouched."""
    whole: bytes | None = None
    """The answer's body, if the exchange gave it in one piece."""
    done = False
    """`read` has nothing more to give."""

    _step: Step | None = None  # kept until carried out, so that a cancelled read can resume
    _ended = False
    _answered = False
    _real: Head | None = None
    _holds_real = False
    _real_was_read = False
    _silence = 0.0
    _room = 0
    _kept: list[bytes] | None = None

    def __init__(
        self, handler: Handler, exchange: Exchange, request: Request, port: Port, editable: bool
    ) -> None:
        self.handler = handler
        self._exchange = exchange
        self._request = request
        self._port = port
        self._editable = editable

    async def answer(self) -> Head:
        """Run until the client has a head. Unless relayed, it says nothing of framing."""
        try:
            head = await self._find_answer()
            if self.relaying and self._port.exhausted():
                await self._finish_relay()
            elif not has_body(self._request.method, head.status):
                while self.relaying and not self.done:
                    await self._relay()
                await self.close()
        except BaseException as error:
            await self._fail(error)
            raise
        if not self._ended:
            orphans.watch(self)
        return head

    async def read(self) -> bytes:
        """The next bytes of the answer's body, or b"" at its end."""
        if self.done:
            return b""
        if self.whole is not None:
            self.done = True
            return self.whole
        try:
            return await (self._relay() if self.relaying else self._emit())
        except BaseException as error:
            if isinstance(error, Exception) or not self._port.survives_cancellation:
                await self._fail(error)
            if isinstance(error, SLIPS):
                raise blame_if_ours(self.handler, error)  # noqa: B904
            raise

    async def close(self) -> None:
        try:
            self.abandon()
        finally:
            await self._release()

    def abandon(self) -> None:
        """End the exchange because the client has gone. Does no I/O on the port."""
        self.done = True
        if not self._ended and not orphans.postpone(self):
            self._port.wake()
            self._interrupt("closed")

    async def _find_answer(self) -> Head:
        try:
            self._advance(None)
            step = await self._work()
        except OwnBug:
            if self._real is None or self._real_was_read:
                raise
            step = steps.Relay()  # the real reply is intact, so the client need not suffer
        self._answered = True
        self._silence = 0.0
        if type(step) is steps.Relay and self._real is not None:
            self.relaying = True
            self._room, self._kept = step.keep, []
            return self._real
        if type(step) is steps.Respond:
            self.whole = step.response.body
            self._advance(None)
            await self._wind_up()
            return Head(step.response.status, without_length(step.response.headers))
        if type(step) is steps.Begin:
            self._advance(None)
            return Head(step.head.status, without_length(step.head.headers))
        if step is None:
            raise self._port.drop_error(False)
        raise self._out_of_place(step)

    async def _relay(self) -> bytes:
        with pacing.current.real_work():
            data = await self._port.read()
        if self._kept is not None:
            self._room -= len(data)
            if self._room < 0:
                self._kept = None
            else:
                self._kept.append(data)
        if not data or self._port.exhausted():
            await self._finish_relay()
        return data

    async def _finish_relay(self) -> None:
        self.done = True
        try:  # noqa: SIM105
            self._advance(self._received())
        except OwnBug:
            pass  # reported, and the client has its reply
        await self._wind_up()

    async def _emit(self) -> bytes:
        while (step := await self._work()) is not None:
            if type(step) is not steps.Emit:
                raise self._out_of_place(step)
            self._advance(None)
            if step.data:
                self._silence = 0.0
                return step.data
        self.done = True
        await self._release()
        return b""

    async def _wind_up(self) -> None:
        if self._step is not None and (step := await self._work()) is not None:
            raise self._out_of_place(step)
        await self._release()

    async def _work(self) -> Step | None:
        """Carry out steps up to one that gives the client something, or the end."""
        port = self._port
        while True:
            step = self._step
            result: Any = None
            if type(step) is steps.Send:
                result = self._real = await self._send(step.request if self._editable else None)
            elif type(step) is steps.Read:
                self._real_was_read = True
                with pacing.current.real_work():
                    result = await port.read()
            elif type(step) is steps.Hit:
                pacing.current.hit()
            elif type(step) is steps.Wait:
                await self._stay_silent(step.seconds, until_timeout=False)
            elif type(step) is steps.Stall:
                port.timeout_message = step.message
                await self._stay_silent(step.limit, until_timeout=True)
                if step.message and port.inside_client:
                    raise port.timeout_error()
            elif type(step) is steps.Drop:
                self._advance(None)
                if step.before:
                    raise port.connect_error(_connect_failure(step.before))
                raise port.drop_error(self._answered)
            else:
                return step
            self._advance(result)

    async def _send(self, replacement: Request | None) -> Head:
        if self._holds_real:
            await self._release()
        in_flight = [replacement or self._request]
        token = sending.set(in_flight)
        try:
            with pacing.current.real_work():
                head = await self._port.send(replacement)
        finally:
            in_flight.clear()  # tasks that began meanwhile keep a copy of the context
            sending.reset(token)
        self._holds_real = True
        return head

    async def _stay_silent(self, seconds: float, until_timeout: bool) -> None:
        patience = self._port.patience(self._silence)
        if patience is not None and (until_timeout or patience < seconds):
            await self._port.sleep(max(0.0, min(patience, seconds)))
            raise self._port.timeout_error()
        await self._port.sleep(seconds)
        self._silence += seconds

    def _advance(self, result: Any) -> None:
        if self._ended:
            return
        try:
            self._step = self._exchange.send(result)
        except StopIteration:
            self._end()
        except Exception as error:
            self._end()
            raise blame(self.handler, error)  # noqa: B904

    def _interrupt(self, cause: Cause, message: str = "") -> None:
        self._end()
        try:
            self._exchange.throw(Interrupted(cause, message, self._received()))
        except (StopIteration, Interrupted):
            pass
        except Exception as error:
            if not isinstance(blame(self.handler, error), OwnBug):
                raise

    def _end(self) -> None:
        self._ended = True
        self._step = None
        orphans.forget(self)

    async def _fail(self, error: BaseException) -> None:
        try:
            if isinstance(error, Exception) and not self._ended:
                self._interrupt(self._port.cause(error), f"{type(error).__name__}: {error}")
            self.abandon()
        finally:
            if not isinstance(error, GeneratorExit):  # a discarded coroutine may not await
                await self._release()

    async def _release(self) -> None:
        if self._holds_real:
            self._holds_real = False
            await self._port.close()

    def _received(self) -> bytes | None:
        return None if self._kept is None else b"".join(self._kept)

    def _out_of_place(self, step: object) -> Exception:
        return blame(self.handler, TypeError(f"{type(step).__name__} is out of place here"))
