"""Learns which stand-ins today's agent has the real values of, and puts those back in memory."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from threading import Lock
from urllib.parse import unquote

from agentic_chaos.process.agent import Agent
from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.http import Request, Response, is_signed, with_body
from agentic_chaos.recording.commands import behind_masks, masks_for, stored_command
from agentic_chaos.recording.file import Entry, Recording
from agentic_chaos.recording.secrets.concealer import Concealer
from agentic_chaos.recording.secrets.shapes import derived
from agentic_chaos.recording.secrets.substitution import Substitution
from agentic_chaos.support.redact import MASK, finder
from agentic_chaos.support.redact.origins import words_in_request
from agentic_chaos.support.redact.unseen import Unseen
from agentic_chaos.support.redact.values import opaque_words


class Secrets:
    """Thread-safe. Secrets that replies gave stay stand-ins, since the agent has only those."""

    def __init__(self, saved: Recording, agent: Agent, concealer: Concealer) -> None:
        self.saved = saved
        self.concealer = concealer
        self.bindings = 0
        """How many values it has matched with their stand-ins."""
        self._restored = 0, saved
        self._extras = {id(each): each for each in saved.extras}
        self._listed = frozenset(saved.stand_ins)
        self._masks = masks_for(saved.stand_ins)
        self._named = masks_for(saved.stand_ins)
        """Masks the secrets that are known otherwise than by origin."""
        self._hide, self._restore = Substitution(), Substitution()
        self._awaited: dict[str, list[str]] = defaultdict(list)
        for name, stand_in in saved.places:
            self._awaited[name].append(stand_in)
        self._unseen = Unseen()
        self._lock = Lock()
        environment = agent.environment()
        self.missing = [name for name in saved.credentials if name not in environment]
        """The variables without which no call can go out."""
        self.agent = self._equipped(agent, environment)
        """With stand-ins for the variables that are not set, and the masks in its command."""

    @property
    def has_news(self) -> bool:
        """Whether `restored` would now give something else."""
        return self._restored[0] != self.bindings

    def restored(self) -> Recording:
        if self.has_news:
            self._restored = self.bindings, self._restore.recording(self.saved)
            self._extras |= {id(each): each for each in self._restored[1].extras}
        return self._restored[1]

    def unsaved(self, live: Mapping[str, Entry]) -> list[Entry]:
        """The live replies that did not come from the recording."""
        return [each for each in list(live.values()) if id(each) not in self._extras]

    def recognise(self, call: Call) -> None:
        request = call.request
        if len(self._restore.new) < len(self._listed):
            with self._lock:
                if self._unseen.is_new(request.url, call.body, *map(tuple, request.headers)):
                    self._look_at(call)

    def recognise_words(self, texts: Iterable[str]) -> None:
        for word in opaque_words("\n".join(texts)):
            self._bind_derived(word)

    def hidden(self, text: str, name: str = "") -> str:
        """The value of the field `name` as the file would have it."""
        return self._hide.text(text, name)

    def restore(self, request: Request, response: Response) -> Response:
        return self._restore.response(request, response) if self._restore.new else response

    def reveal(self, call: Call) -> Request | None:
        """The request with the real tokens of a clean run just made. None if it needs none."""
        request, real = call.request, self.concealer.real
        if is_signed(request):
            return None
        plain = request._replace(body=call.body)
        revealed = real.request(plain)
        if revealed.body != plain.body:
            return with_body(revealed, revealed.body)
        return None if revealed == plain else revealed._replace(body=request.body)

    def is_the_input(self, given: bytes) -> bool:
        """Whether this is the recording's piped input, apart from its secrets."""
        masked = self._masks.replace(self.saved.stdin)
        return behind_masks(masked, given.decode(errors="surrogateescape")) is not None

    def holds_stand_in(self, text: str) -> bool:
        return any(self._masks.find(text))

    def _look_at(self, call: Call) -> None:
        body = self._unseen.rest_of(call.body)
        named = list(finder.in_request(call.request, body))
        for value, _, name in named:
            self._bind_derived(value)
            if value not in self._listed and value not in self._hide.new:
                free = [each for each in self._awaited[name] if each not in self._restore.new]
                for stand_in in sorted(free, key=lambda each: len(each) != len(value))[:1]:
                    self._bind(value, stand_in)
            self._named.add(value, MASK, respell=False)
        for word in words_in_request(call.request, body, self._named):
            self._bind_derived(word)

    def _bind_derived(self, value: str) -> None:
        if value not in self._hide.new:
            # Whether a JWT's expiry was put off depends on the day of the recording.
            for stand_in in {derived(value, 0), derived(value, math.inf)} & self._listed:
                self._bind(value, stand_in)

    def _bind(self, value: str, stand_in: str) -> None:
        if value != stand_in:
            self._hide.add(value, stand_in)
            self._restore.add(stand_in, value, anywhere=True)
            self.concealer.adopt([(value, stand_in)])
            self.bindings += 1

    def _equipped(self, agent: Agent, environment: dict[str, str]) -> Agent:
        """SDKs need a key to start, though a replay never sends it."""
        stored = dict.fromkeys(self.saved.credentials, MASK) | dict(self.saved.variables)
        for name in stored.keys() & environment.keys():
            self._aligned(stored[name], environment[name])
        unset = [pair for pair in stored.items() if pair[0] not in environment]
        command = stored_command(self.saved, agent.command)
        words = tuple(map(self._aligned, command, agent.command)) if command else agent.command
        return agent._replace(env=(*agent.env, *unset), command=words)

    def _aligned(self, stored: str, today: str) -> str:
        """Binds what `today` has where `stored` has stand-ins. Its masks become the stand-ins."""
        stand_ins = [stored[start:end] for start, end in self._masks.find(stored)]
        values = behind_masks(self._masks.replace(stored), today) or ()
        for stand_in, value in zip(stand_ins, values, strict=False):
            if value == MASK:
                today = today.replace(MASK, stand_in, 1)
            elif stand_in in self._listed:
                self._bind(value, stand_in)
            elif unquote(stand_in) in self._listed:
                self._bind(unquote(value), unquote(stand_in))
            self._named.add(value, MASK, respell=False)
        return today
