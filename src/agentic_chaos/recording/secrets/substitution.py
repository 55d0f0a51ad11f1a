"""Swaps values for others throughout a request, a reply or a whole recording."""

import re
from itertools import pairwise

from agentic_chaos.chaos.attempt import streamed_reply
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Headers, Request, Response
from agentic_chaos.recording.file import Entry, Recording
from agentic_chaos.support.redact.names import in_place
from agentic_chaos.support.redact.places import Place, replace_places
from agentic_chaos.support.redact.replacer import Replacer
from agentic_chaos.support.redact.values import is_distinctive

# A client that checks one of these would refuse an edited body.
_CHECKSUM = re.compile(r"checksum|crc32|md5|digest|x-goog-hash", re.IGNORECASE)
_HOST = re.compile(r"\A(\w+://(?:[^/]*@)?)([^/?]*)")


class Substitution:
    """A value that could be an ordinary word is swapped only where a secret stands."""

    def __init__(self, *, any_spelling: bool = False) -> None:
        """With `any_spelling`, such places are decoded for every value, which takes longer."""
        self.new: dict[str, str] = {}
        self._anywhere = Replacer()
        self._in_places = any_spelling
        self._classifier = Classifier()

    def add(self, old: str, new: str, *, anywhere: bool = False) -> None:
        new = self.new.setdefault(old, new)
        if anywhere or is_distinctive(old):
            self._anywhere.add(old, new)
        else:
            self._in_places = True

    def text(self, text: str, name: str = "") -> str:
        """`name` is that of the field, header or flag whose value it is."""
        if name and text in self.new and in_place(name, text, "parameter"):
            return self.new[text]
        text = self._anywhere.replace(text)
        return replace_places(text, self._for_place, store=True) if self._in_places else text

    def words(self, command: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(self.text(word, before) for before, word in pairwise(("", *command)))

    def body(self, body: bytes) -> bytes:
        return self.text(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def headers(self, headers: Headers) -> Headers:
        return [(name, self.text(value, name)) for name, value in headers]

    def request(self, request: Request) -> Request:
        # The sandbox knows a recorded service by its host.
        url, host = self.text(request.url), _HOST.match(request.url)
        url = _HOST.sub(lambda found: found[1] + host[2], url) if host else url
        headers, body = self.headers(request.headers), self.body(request.body)
        return request._replace(url=url, headers=headers, body=body)

    def response(self, request: Request, response: Response) -> Response:
        call, original = self._classifier.classify(request), response.body
        # A stream can spell a value out over several events.
        if call.dialect and (reply := streamed_reply(call, response)):
            calls = tuple(c._replace(arguments=self.text(c.arguments)) for c in reply.tool_calls)
            said = reply._replace(text=self.text(reply.text), tool_calls=calls)
            in_one_piece = response._replace(body=call.framing.edit_text(original, self.body))
            if streamed_reply(call, in_one_piece) != said:
                response = call.dialect.rewrite(response, said)
        body = call.framing.edit_text(response.body, self.body)
        headers = self.headers(response.headers)
        if body != original:
            headers = [pair for pair in headers if not _CHECKSUM.search(pair[0])]
        return Response(response.status, headers, body)

    def entry(self, entry: Entry) -> Entry:
        response = entry.response and self.response(entry.request, entry.response)
        return entry._replace(request=self.request(entry.request), response=response)

    def recording(self, recording: Recording) -> Recording:
        return recording._replace(
            entries=tuple(map(self.entry, recording.entries)),
            extras=tuple(map(self.entry, recording.extras)),
            stdout=self.text(recording.stdout),
            stdin=self.text(recording.stdin),
            effects=tuple(map(self.text, recording.effects)),
            contained=tuple(map(self.text, recording.contained)),
            commands=tuple(map(self.words, recording.commands)),
        )

    def _for_place(self, place: Place) -> str | None:
        old = place.secret.value
        return None if (new := self.new.get(old, old)) == old else place.spell(new)
