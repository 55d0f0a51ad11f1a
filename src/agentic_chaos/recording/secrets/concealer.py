"""Takes the secrets out of a recording, and out of what is later added to it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from threading import RLock

from agentic_chaos.chaos.attempt import whole_body
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request, Response
from agentic_chaos.protocols.identity import OPERATION_HEADERS
from agentic_chaos.protocols.providers.dialects import dialect_for
from agentic_chaos.recording.file import Entry, Recording
from agentic_chaos.recording.secrets.expiry import expiries
from agentic_chaos.recording.secrets.shapes import derived, shaped
from agentic_chaos.recording.secrets.substitution import Substitution
from agentic_chaos.support.redact import MASK, Redactor, finder
from agentic_chaos.support.redact.origins import Origins
from agentic_chaos.support.redact.replacer import Replacer
from agentic_chaos.support.redact.unseen import Unseen
from agentic_chaos.support.redact.values import Secret, is_opaque

# The only request headers that matching and classifying read. The rest are not worth the risk.
_KEPT_HEADERS = ("content-type", "mcp-protocol-version", *OPERATION_HEADERS)


class Concealer:
    """Thread-safe."""

    def __init__(self, recording: Recording, environment: Mapping[str, str]) -> None:
        self.real = Substitution()
        """From each stand-in that was made here, to its secret."""
        self._environment = environment
        self._after = recording.finished_at
        self._is_masked = recording.stored and MASK in recording.stand_ins
        self._recording = recording
        self._unread = recording.entries if recording.stored else ()
        self._swap = Substitution(any_spelling=True)
        self._stand_ins: dict[str, None] = {}
        self._places: dict[tuple[str, str], None] = {}
        self._given: set[str] = set()
        self._sent: dict[tuple[str, str], None] = {}
        """The name and value of each secret that a request had before any reply."""
        self._origins = Origins()
        self._named = Replacer()
        self._classifier = Classifier()
        self._counts: Counter[str] = Counter()
        self._lock = RLock()
        self._adopted: list[tuple[str, str]] = []
        if recording.stored:
            self.adopt((each, each) for each in recording.stand_ins)

    def adopt(self, stand_ins: Iterable[tuple[str, str]]) -> None:
        """Take on values whose stand-ins were made elsewhere."""
        with self._lock:
            self._adopted += stand_ins

    def grown(
        self,
        redactor: Redactor,
        extras: Sequence[Entry] = (),
        commands: Sequence[tuple[str, ...]] = (),
    ) -> Recording:
        """The recording with these added, fit to be saved. It loses what `redactor` knows too."""
        with self._lock:
            old = self._recording
            new = Recording((), "", 0, 0) if old.stored else old
            new = new._replace(extras=tuple(extras), commands=(*new.commands, *commands))
            new = self._concealed(new, redactor)
            if old.stored:
                new = old._replace(
                    extras=old.extras + new.extras, commands=old.commands + new.commands
                )
            new = self._with_header(new)
            self._recording = old if old.stored else new
            return new

    def entry(self, entry: Entry, redactor: Redactor) -> tuple[Entry, list[str]]:
        """An entry that is fit to be sent elsewhere, and the stand-ins in it."""
        with self._lock:
            alone = self._concealed(Recording((entry,), "", 0, 0), redactor)
            return alone.entries[0], self._used_in(alone)

    def _concealed(self, recording: Recording, redactor: Redactor) -> Recording:
        while self._adopted:
            value, stand_in = self._adopted.pop()
            self._add(value, stand_in)
            self._named.add(value, MASK, respell=False)
        entries = (*recording.entries, *recording.extras)
        for secret in (
            *finder.in_variables(self._environment),
            *(secret for secret in redactor.known if secret.kind != "guess"),
            *(secret for command in recording.commands for secret in finder.in_command(command)),
            *self._in_traffic(entries),
            *finder.in_text("\n".join(_texts_of_header(recording))),
        ):
            self._give_stand_in(secret)
        unseen = Unseen()
        for request, response, *_ in (*self._unread, *entries):
            body = unseen.rest_of(request.body)
            for secret in list(self._origins.brought(request, body, self._named)):
                self._give_stand_in(secret)
            if response:
                self._origins.note_reply(response.headers, self._whole_body(request, response))
        self._unread = ()
        for name, value in self._sent:
            stand_in = self._swap.new.get(value, value)
            if stand_in not in (value, derived(value, self._after)):
                self._places[name, stand_in] = None
        recording = recording._replace(
            entries=tuple(map(_with_kept_headers, recording.entries)),
            extras=tuple(map(_with_kept_headers, recording.extras)),
        )
        return self._swap.recording(recording)

    def _in_traffic(self, entries: Iterable[Entry]) -> Iterator[Secret]:
        unseen = Unseen()
        for request, response, *_ in entries:
            for secret in finder.in_request(request, unseen.rest_of(request.body)):
                yield secret
                if secret.value not in self._given:
                    self._sent[secret.name, secret.value] = None
            if response is None:
                continue
            body = self._whole_body(request, response)
            given = list(finder.in_reply(request, response.headers, body))
            self._given.update(secret.value for secret in given)
            yield from given
            beside = [value for name, value in response.headers if name.lower() == "set-cookie"]
            if any(secret.name != "cookie" for secret in given):
                beside.append(body.decode(errors="replace"))
            for expiry, later in expiries("\n".join(beside), self._after):
                self._swap.add(expiry, later, anywhere=True)

    def _give_stand_in(self, secret: Secret) -> None:
        value = secret.value
        if not value or value in self._swap.new or (self._is_masked and secret.kind == "guess"):
            return
        # A variable that the agent sets for itself cannot be put back by its name.
        its_own = secret.kind == "variable" and secret.name not in self._environment
        if self._is_masked:
            stand_in = MASK
        elif secret.kind in ("token", "guess") or (its_own and is_opaque(value)):
            stand_in = derived(value, self._after)
        else:
            stand_in = value
            while stand_in == value or stand_in in self._swap.new:
                self._counts[secret.name] += 1
                seed = f"{secret.name} {self._counts[secret.name]}"
                stand_in = shaped(value, seed, self._after)
        self._add(value, stand_in)
        if secret.kind != "guess":
            self._named.add(value, MASK, respell=False)
        if not self._is_masked:
            self.real.add(stand_in, value, anywhere=True)

    def _add(self, value: str, stand_in: str) -> None:
        self._stand_ins[stand_in] = None
        self._swap.add(stand_in, stand_in, anywhere=True)
        self._swap.add(value, stand_in)

    def _whole_body(self, request: Request, response: Response) -> bytes:
        return whole_body(self._classifier.classify(request), response)

    def _with_header(self, recording: Recording) -> Recording:
        if self._is_masked:
            return recording
        listed = set(self._used_in(recording))
        in_use, variables = Replacer(), dict(recording.variables)
        for stand_in in listed:
            in_use.add(stand_in, stand_in)
        for name, value in self._environment.items():
            if name not in variables and (concealed := self._swap.text(value, name)) != value:
                is_secret = value in self._swap.new or any(finder.in_variables({name: value}))
                if is_secret and (name in recording.credentials or any(in_use.find(concealed))):
                    variables[name] = concealed
        places = dict.fromkeys((*recording.places, *self._places))
        return recording._replace(
            stored=True,
            stand_ins=tuple(sorted(listed)),
            variables=tuple(sorted(variables.items())),
            places=tuple(place for place in places if place[1] in listed),
        )

    def _used_in(self, recording: Recording) -> list[str]:
        """A stand-in that the file does not need would only be one more hash of a secret."""
        stand_ins, used = Replacer(), set[str]()
        for stand_in in self._stand_ins:
            stand_ins.add(stand_in, stand_in, respell=False)
        texts = [*_texts_of_header(recording), *chain.from_iterable(recording.commands)]
        unseen = Unseen()
        for request, response, *_ in (*recording.entries, *recording.extras):
            bodies, headers = [unseen.rest_of(request.body)], request.headers
            if response:
                bodies.append(self._whole_body(request, response))
                headers = headers + response.headers
            texts += [request.url, *(value for _, value in headers), *map(finder.readable, bodies)]
        for text in texts:
            used.update(stand_ins.replace(text[start:end]) for start, end in stand_ins.find(text))
        return sorted(used)


def _texts_of_header(recording: Recording) -> list[str]:
    return [recording.stdout, recording.stdin, *recording.effects, *recording.contained]


def _with_kept_headers(entry: Entry) -> Entry:
    dialect = dialect_for(entry.request.method, entry.request.url)
    kept = (*_KEPT_HEADERS, *(dialect.read_headers if dialect else ()))
    headers = [pair for pair in entry.request.headers if pair[0].lower() in kept]
    return entry._replace(request=entry.request._replace(headers=headers))
