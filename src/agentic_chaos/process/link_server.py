"""The launcher's end of the link: one run's port, and a thread for each connection to it."""

import os
import socket
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agentic_chaos.in_agent.link import frames
from agentic_chaos.in_agent.link.packing import pack, unpack
from agentic_chaos.intercept.uploads import report_uncovered
from agentic_chaos.process import observing
from agentic_chaos.process.checkpoints import Said
from agentic_chaos.process.notices import Notices
from agentic_chaos.process.relaying import Relaying
from agentic_chaos.process.shared_clock import Follower
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.steps import Drop, Exchange, Handler, Hit, Interrupted, Respond, Step

if TYPE_CHECKING:
    from agentic_chaos.process.stdio_relay import StdioRelay

_TOKEN_SECONDS = 30
_RESTING_SECONDS = 0.1
Message = dict[str, Any]


class LinkServer:
    def __init__(
        self, handler_for: Callable[[bool], Handler], notices: Notices, listener: socket.socket
    ) -> None:
        """`handler_for` is told whether the process that asks is on virtual time."""
        self._handler_for = handler_for
        self._notices = notices
        self._token = os.urandom(16).hex()
        self._listener = listener
        self._endpoint = self._listener.getsockname()
        self.address = f"{self._endpoint[1]}/{self._token}"
        self.muted = False
        """Once set, nothing more is answered, so no step can lead to a real call."""
        self._closing = False
        self._threads: dict[socket.socket, threading.Thread] = {}
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def hear_again(self, said: Iterable[Said]) -> None:
        """Take in what another run has said, whose fork is about to carry on from there."""
        conversations = defaultdict[int, _Conversation](
            lambda: _Conversation(self._handler_for, self._notices)
        )
        for connection, message in said:
            conversations[connection].reply_to(message)

    def close(self) -> None:
        """Returns once every open exchange has been interrupted."""
        self.muted = self._closing = True
        self._notices.clock.close()
        try:  # Closing a listener does not wake `accept`. This does, on Linux.
            self._listener.shutdown(socket.SHUT_RDWR)
        except OSError:
            with suppress(OSError), socket.socket() as knock:
                knock.connect(self._endpoint)
        self._acceptor.join()
        for connection, thread in self._threads.copy().items():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            thread.join()

    def _accept(self) -> None:
        with self._listener:
            while not self._closing:
                try:
                    connection, _ = self._listener.accept()
                except ConnectionError:
                    continue
                except OSError as error:
                    if not self._closing:
                        failure = f"The link to the agent failed: {error}"
                        self._handler_for(False).report_bug(failure)
                    return
                thread = threading.Thread(target=self._serve, args=(connection,), daemon=True)
                self._threads[connection] = thread
                thread.start()

    def _serve(self, connection: socket.socket) -> None:
        conversation = _Conversation(self._handler_for, self._notices)
        try:
            with connection, suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.settimeout(_TOKEN_SECONDS)
                # Nothing is decoded until the peer has shown the token. It gets one guess.
                if frames.read_exactly(connection, len(self._token)) == self._token.encode():
                    connection.settimeout(None)
                    while True:
                        message = frames.receive(connection)
                        reply = None if self.muted else conversation.reply_to(message)
                        if not self.muted:
                            frames.send(connection, reply)
        except Exception as error:
            self._handler_for(False).report_bug(f"A bad frame on the link to the agent: {error}")
        conversation.hang_up()
        del self._threads[connection]


class _Conversation:
    """What is said on one connection, which holds at most one open exchange."""

    def __init__(self, handler_for: Callable[[bool], Handler], notices: Notices) -> None:
        self._handler_for = handler_for
        self._notices = notices
        self._exchange: Exchange | None = None
        self._follower: Follower | None = None
        self._relay: StdioRelay | None = None

    def reply_to(self, message: Message) -> Message:
        steps: list[Step] = []
        if checkpointer := self._notices.checkpointer:
            if message["topic"] == "checkpoint":
                return checkpointer.answer(self._notices.now())
            checkpointer.said.append((id(self), message))
        try:
            self._notices.skipped_by(message["pid"], message.get("skipped", 0))
            self._notices.take_news(message)
            self._notices.sender.service = message.get("service")
            if answer := self._answer(message):
                return answer
            steps = self._dispatch(message)
        except Exception:
            import traceback

            self._exchange = None
            self._handler_for(False).report_bug(traceback.format_exc())
            if message.get("topic") != "throw":
                steps = [Drop()]
        return {"steps": list(map(pack, steps)), "ended": self._exchange is None}

    def hang_up(self) -> None:
        if self._follower:
            self._notices.clock.leave(self._follower)
        if self._relay:
            self._relay.hang_up()
        why = "the process ended or gave up the call"
        self.reply_to({"topic": "throw", "pid": 0, "cause": "closed", "message": why})

    def _answer(self, question: Message) -> Message | None:
        """For the topics whose reply is not steps."""
        clock, inside = self._notices.clock, self._notices.inside
        match question["topic"]:
            case "join":
                self._follower, answer = clock.join(question["pid"])
                return answer
            case "follow" if self._follower:
                return clock.follow(self._follower, question["until"])
            case "lead":
                return clock.lead(question["pid"], question["clock"])
            case "connecting":
                held = inside.holds(question["host"], question["port"])
                inside.reached |= held
                return {"inside": held}
            case "attempting":
                return {"matters": self._notices.attempted(question)}
            case "resting":
                return {"rested": self._has_come_to_rest(question["process"])}
            case "mcp":
                self._relay = self._relay or self._open_relay(question)
                return self._relay.reply_to(question)
        return None

    def _has_come_to_rest(self, own_pid: int) -> bool:
        members = (each for root in self._notices.roots() for each in observing.family(root))
        pid = next((each for each in members if observing.own_pid(each) == own_pid), None)
        return pid is None or observing.await_rest(pid, _RESTING_SECONDS)

    def _open_relay(self, message: Message) -> "StdioRelay":
        from agentic_chaos.process.stdio_relay import StdioRelay

        handler = self._handler_for(message["virtual_time"])
        name = self._notices.server_names.of(message["command"], message["settings"])
        self._notices.reports[message.get("service")].called = True
        located = self._notices.origins.located
        return StdioRelay(name, Relaying(handler, lambda request: handler.open(located(request))))

    def _dispatch(self, message: Message) -> list[Step]:
        match message["topic"]:
            case "open":
                handler = self._handler_for(message.get("virtual_time", False))
                request, notices = unpack(message["request"]), self._notices
                if message.get("borrows_origin"):
                    request = notices.origins.located(request)
                self._exchange = None if notices.inside.serves(request) else handler.open(request)
                if self._exchange is not None:
                    report = notices.reports[message.get("service")]
                    report.called = True
                    report.called_on_import |= message.get("importing", False)
                return self._advance(None)
            case "send":
                return self._advance(unpack(message.get("result")))
            case "throw":
                why = message["cause"], message.get("message", ""), message.get("received")
                return self._advance(Interrupted(*why))
            case "bug":
                self._handler_for(False).report_bug(message["description"])
            case "uncovered":
                self._handler_for(False).report_uncovered(message["description"])
            case "upgrading":
                if not self._notices.inside.serves(Request("GET", message["url"], [], b"")):
                    report_uncovered(self._handler_for(False), "a WebSocket", message["url"])
            case _:
                self._notices.take(message)
        return []

    def _advance(self, result: Any) -> list[Step]:
        steps: list[Step] = []
        if (exchange := self._exchange) is not None:
            try:
                interrupted = isinstance(result, Interrupted)
                steps.append(exchange.throw(result) if interrupted else exchange.send(result))
                # These take no time and have no result, so they need no round trip.
                while isinstance(steps[-1], Hit | Respond):
                    steps.append(exchange.send(None))
            except (StopIteration, Interrupted):
                self._exchange = None
        return steps
