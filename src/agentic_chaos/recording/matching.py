"""Identifies calls across runs, so that a trial's can be matched with a recorded one."""

import re

from agentic_chaos.protocols.call import Call
from agentic_chaos.protocols.fresh import without_clocks_and_ids
from agentic_chaos.protocols.http import header
from agentic_chaos.protocols.identity import MODEL, OPERATION_HEADERS, Identifier, Identity
from agentic_chaos.recording.noise import Noise
from agentic_chaos.recording.secrets import Secrets

_LOOPBACK_PORT = re.compile(r"\A(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?\Z")
# A prompt's clock may stand still through calibration, and move on during the search.
_MINUTE = re.compile(r"\b\d\d?:\d\d\b(?: ?[AP]M\b)?")
_MAX_CACHED = 50_000

Spelling = tuple[object, ...]


class Matcher(Identifier):
    """Reads secrets as their stand-ins, and sets aside local ports and known noise."""

    def __init__(self, noise: Noise, secrets: Secrets) -> None:
        super().__init__(_MAX_CACHED)
        self.secrets = secrets
        kept = {name.lower() for each in secrets.saved.entries for name, _ in each.request.headers}
        self._data_headers = kept.intersection(OPERATION_HEADERS)
        self._noise = noise
        self._bindings = secrets.bindings
        self._known: dict[Spelling, Identity] = {}

    def identify(self, call: Call) -> Identity:
        """Trials send the same bytes over and over, so nearly every answer is known."""
        self.secrets.recognise(call)
        if self._bindings != (bindings := self.secrets.bindings):
            self._bindings = bindings
            self._known.clear()
            self._part.cache_clear()
        spelled = spelling(call)
        if (identity := self._known.get(spelled)) is None:
            if len(self._known) >= _MAX_CACHED:
                self._known.clear()
            identity = self._known[spelled] = super().identify(call)
        return identity

    def endpoint(self, call: Call) -> str:
        server, slash, path = super().endpoint(call).partition("/")
        return server + slash + self.secrets.hidden(path)

    def host(self, call: Call) -> str:
        """Local servers get a new port from run to run."""
        return _LOOPBACK_PORT.sub("loopback", call.route.host)

    def is_data(self, header: str) -> bool:
        """A recording keeps no other header, since any may hold a secret."""
        return header in self._data_headers

    def normalise(self, endpoint: str, path: str, text: str) -> str:
        text = self.secrets.hidden(text, path.rpartition(".")[2])
        if endpoint == MODEL:  # Ids tell one tool call from another, but only decorate a prompt.
            text = without_clocks_and_ids(text)
            text = _MINUTE.sub("<time>", text) if path in ("system", "user") else text
        return self._noise.quieten(f"{endpoint} {path}", text)

    def with_noise(self) -> "Matcher":
        """Sees fields as they are before calibration's lessons apply."""
        return Matcher(Noise(), self.secrets)


def spelling(call: Call) -> Spelling:
    """Equal only for the very same bytes. A body that trials share is hashed only once."""
    request = call.request
    operation = tuple(header(request.headers, name) for name in OPERATION_HEADERS)
    body = call.body or request.body
    return request.method, request.url, operation, len(body), hash(body)
