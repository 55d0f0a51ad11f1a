"""What a recording keeps of secrets, and that it still replays. Mostly on data."""

import base64
import html
import json
import random
import string
import time
import uuid
from datetime import datetime, timezone
from email.utils import formatdate, parsedate_to_datetime
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import quote, unquote, urlencode, urlsplit
from xml.etree import ElementTree

import pytest

from agentic_chaos.process.agent import Agent
from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request, Response, header
from agentic_chaos.recording.file import KIND, Entry, Recording
from agentic_chaos.recording.index import Index
from agentic_chaos.recording.matching import Matcher
from agentic_chaos.recording.noise import Noise
from agentic_chaos.recording.secrets import secrets_of
from agentic_chaos.support.redact import MASK, Redactor

URL = "http://shop.test"
CHAT = f"{URL}/v1/chat/completions"
JSON = [("content-type", "application/json")]
NOW = int(time.time())
ALPHANUMERIC = string.ascii_letters + string.digits


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def call(path, body=b"", headers=(), reply=b"{}", reply_headers=JSON):
    url = path if "://" in path else URL + path
    request = Request("POST" if body else "GET", url, list(headers), encoded(body))
    return Entry(request, Response(200, list(reply_headers), encoded(reply)))


def chat(prompt, said):
    """A streamed reply, five characters to an event."""
    deltas = [({"content": said[at : at + 5]}, None) for at in range(0, len(said), 5)]
    chunks = (
        {"id": "c", "object": "chat.completion.chunk", "model": "m"}
        | {"choices": [{"index": 0, "delta": delta, "finish_reason": why}]}
        for delta, why in [*deltas, ({}, "stop")]
    )
    stream = "".join(f"data: {json.dumps(each)}\n\n" for each in chunks) + "data: [DONE]\n\n"
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": prompt}]}
    return call(CHAT, body, JSON, stream.encode(), [("content-type", "text/event-stream")])


def said_in(entry):
    dialect = Classifier().classify(entry.request).dialect
    reply = dialect and dialect.read(entry.response)
    return reply.text if reply else ""


def jwt(claims, signature):
    parts = (json.dumps(part).encode() for part in ({"alg": "HS256"}, claims))
    return ".".join([*(base64.urlsafe_b64encode(p).decode().rstrip("=") for p in parts), signature])


class Kept:
    """A run as it is saved, and as another process reads it."""

    def __init__(self, *entries, command=("agent",), env=(), stdout=""):
        self.agent = Agent(tuple(command), env=tuple(dict(env).items()))
        run = Recording(entries, stdout, 1.0, NOW, commands=(tuple(command),))
        self.fresh = secrets_of(run, self.agent)
        self.fresh.saved.save("kept.jsonl")
        self.text = Path("kept.jsonl").read_text()
        self.open(self.agent)
        assert self.secrets.saved._replace(finished_at=NOW) == self.fresh.saved

    def open(self, agent):
        self.secrets = secrets_of(Recording.load("kept.jsonl"), agent)
        self.index = Index(self.secrets.restored(), Classifier(), Matcher(Noise(), self.secrets))

    def answer(self, entry):
        identity = self.index.matcher.identify(Classifier().classify(entry.request))
        [recorded] = self.index.with_key(identity.key)
        response = self.secrets.restore(entry.request, recorded.entry.response)
        return entry._replace(response=response)

    def reply(self, entry):
        return json.loads(self.answer(entry).response.body)

    def holds(self, secret):
        saved = self.secrets.saved
        bodies = [part.body for each in saved.entries for part in each[:2]]
        texts = [self.text, *map(said_in, saved.entries)]
        texts += [body.decode("latin-1").replace("\0", "") for body in bodies]
        # The end of a token is its secret part, and its longest run is the same in any spelling.
        core = max("".join(c if c.isalnum() else " " for c in secret[-40:]).split(), key=len)
        return any(core in text for text in texts)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drawn(draw, alphabet, length):
    return "".join(draw.choices(alphabet, k=length))


OPAQUE = {
    "hex": lambda r: drawn(r, "0123456789abcdef", r.choice([32, 40, 64])),
    "uuid": lambda r: str(uuid.UUID(int=r.getrandbits(128), version=4)),
    "base62": lambda r: drawn(r, ALPHANUMERIC, r.randint(32, 60)),
    "base64url": lambda r: base64.urlsafe_b64encode(r.randbytes(33)).decode(),
    "prefixed": lambda r: "sk-proj-" + drawn(r, ALPHANUMERIC, 48),
    "dull": lambda r: "CANARYword" + drawn(r, string.digits, 10),
    "jwt": lambda r: jwt({"sub": "me", "exp": NOW + 600}, drawn(r, ALPHANUMERIC, 43)),
}
ANY = OPAQUE | {
    "base64": lambda r: "+/" + base64.b64encode(r.randbytes(31)).decode(),
    "words": lambda r: f"canary-{drawn(r, string.ascii_lowercase, 9)}-7",
    "punctuated": lambda r: f"p@ss/{drawn(r, string.ascii_lowercase, 9)}7&é<+",
}

# Where an agent may have a value of its own. Each reply echoes it.
UNNAMED = {
    "path": lambda s: call(f"/bot17:{s}/send", reply={"echo": s}),
    "query": lambda s: call(f"/find?q=x&who={s}", reply={"echo": s}),
    "header": lambda s: call("/me", headers=[("X-Shop", s)], reply={"echo": s}),
    "field": lambda s: call("/do", {"a": [{"b": s}]}, JSON, {"echo": s}),
    "form": lambda s: call("/do", urlencode({"a": f"x {s}"}).encode(), reply={"echo": s}),
    "prompt": lambda s: chat(f"Use\n{s}.", f"I used {s}."),
    "utf-16": lambda s: call("/do", f"é {s}".encode("utf-16"), reply=s.encode("utf-16-be")),
}
NAMED = {
    "parameter": lambda s: call("/find?" + urlencode({"access_key": s}), reply={"echo": s}),
    "user": lambda s: call(f"http://me:{quote(s, safe='')}@shop.test/", reply={"echo": s}),
    "bearer": lambda s: call("/me", headers=[("Authorization", f"Bearer {s}")], reply={"echo": s}),
    "password": lambda s: call("/login", {"user": "me", "password": s}, JSON, {"echo": s}),
    "nested": lambda s: call("/do", {"args": json.dumps({"api_key": s})}, JSON, {"echo": s}),
    "assertion": lambda s: call("/token", urlencode({"assertion": s}).encode(), reply={"echo": s}),
}


def pairs(shapes, places):
    return [(shape, place) for shape in shapes for place in places]


@pytest.mark.parametrize(("shape", "place"), pairs(OPAQUE, UNNAMED) + pairs(ANY, NAMED))
def test_what_the_agent_sends_is_not_stored_and_replays_as_itself(shape, place):
    for seed in range(3):
        secret = ANY[shape](random.Random(f"{shape} {place} {seed}"))
        entry = (UNNAMED | NAMED)[place](secret)
        kept = Kept(entry, stdout=f"It is {secret}.")
        assert not kept.holds(secret)
        answered = kept.answer(entry)
        assert (said_in(answered) or answered.response) == (said_in(entry) or entry.response)
        assert kept.secrets.restored().stdout == f"It is {secret}."


def field(*path):
    def read(response):
        value = json.loads(response.body)
        for name in path:
            value = (json.loads(value) if isinstance(value, str) else value)[name]
        return value

    return read


def b64(text):
    return base64.b64encode(text.encode()).decode()


AWS = [("X-Amz-Target", "secretsmanager.GetSecretValue")]
# How a reply may give a secret, and how the agent reads it.
GIVEN = {
    "token": (lambda s: call("/login", reply={"token": s}), field("token")),
    "vault": (
        lambda s: call("/login", reply={"auth": {"client_token": s}}),
        field("auth", "client_token"),
    ),
    "key vault": (lambda s: call("/secrets/db", reply={"value": s}), field("value")),
    "secret string": (
        lambda s: call("/", b"{}", AWS, {"SecretString": json.dumps({"host": "db", "pin": s})}),
        field("SecretString", "pin"),
    ),
    "base64": (
        lambda s: call("/v1/projects/p/secrets/db:access", reply={"payload": {"data": b64(s)}}),
        lambda response: base64.b64decode(field("payload", "data")(response)).decode(),
    ),
    "xml": (
        lambda s: call("/sts", reply=f"<SessionToken>{html.escape(s)}</SessionToken>".encode()),
        lambda response: ElementTree.fromstring(response.body).text,
    ),
    "header": (
        lambda s: call("/login", reply_headers=[("X-Auth-Token", s)]),
        lambda response: header(response.headers, "x-auth-token"),
    ),
    "cookie": (
        lambda s: call("/login", reply_headers=[("Set-Cookie", f"sid={quote(s)}; Path=/")]),
        lambda response: unquote(SimpleCookie(header(response.headers, "set-cookie"))["sid"].value),
    ),
}


@pytest.mark.parametrize(("shape", "place"), pairs(ANY, GIVEN))
def test_what_a_reply_gives_is_not_stored_and_its_stand_in_serves(shape, place):
    def uses(secret):
        return call(f"/use/v{quote(secret, safe='')}", {"with": secret}, JSON, {"ok": True})

    give, read = GIVEN[place]
    for seed in range(3):
        secret = ANY[shape](random.Random(f"{shape} {place} {seed}"))
        kept = Kept(give(secret), uses(secret))
        stand_in = read(kept.answer(give(secret)).response)
        assert not kept.holds(secret)
        assert stand_in != secret and len(stand_in) == len(secret)
        assert kept.reply(uses(stand_in)) == {"ok": True}
        going_out = kept.fresh.reveal(Classifier().classify(uses(stand_in).request))
        assert (going_out.url, going_out.body) == uses(secret).request[1:4:2]


@pytest.mark.parametrize("shape", ANY)
@pytest.mark.parametrize("today", ["the same", "another", "none"])
@pytest.mark.parametrize("source", ["variable", "url", "flag", "assignment"])
def test_a_secret_of_the_environment_or_command_may_change_or_be_missing(shape, today, source):
    def agent_with(secret):
        env = {"variable": {"DB_PASS": secret}, "url": {"DB": f"x://me:{quote(secret, '')}@db"}}
        command = {"flag": ("--db-password", secret), "assignment": (f"A_TOKEN={secret}",)}
        return Agent(("agent", *command.get(source, ())), env=tuple(env.get(source, {}).items()))

    def secret_of(agent):
        if source == "url":
            return unquote(urlsplit(agent.environment()["DB"]).password)
        return dict(agent.env).get("DB_PASS") or agent.command[-1].removeprefix("A_TOKEN=")

    def uses(secret):
        return call("/do", {"with": secret}, JSON, {"echo": secret})

    draw = random.Random(f"{shape} {source}")
    secret, agent = (first := ANY[shape](draw)), agent_with(first)
    kept = Kept(uses(secret), command=agent.command, env=agent.env)
    assert not kept.holds(secret)
    if today == "another":
        kept.open(agent_with(ANY[shape](draw)))
    elif today == "none":
        kept.open(Agent(tuple(Redactor({}).words(agent.command))))
    secret = secret_of(kept.secrets.agent)
    assert kept.reply(uses(secret)) == {"echo": secret}


def test_the_stand_in_of_a_password_says_nothing_of_it():
    passwords = ("hunter2", "letmei9", "abc", "xyz")
    texts = [Kept(call("/login", {"password": each}, JSON)).text for each in passwords]
    assert (texts[0], texts[2]) == (texts[1], texts[3])


def test_a_hundred_ids_replay_as_themselves_in_any_order():
    draw = random.Random(0)
    ids = [OPAQUE["uuid"](draw) for _ in range(100)]
    kept = Kept(*(call(f"/items/{each}", reply={"id": each, "n": n}) for n, each in enumerate(ids)))
    for n in draw.sample(range(100), 100):
        assert kept.reply(call(f"/items/{ids[n]}")) == {"id": ids[n], "n": n}


def test_ordinary_data_is_stored_as_it_is():
    sha, order = "9fceb02d0ae598e95dc970b74767f19372d61af8", str(uuid.uuid4())
    rows = [{"key": "PROJ-1234", "Key": "2026/q3.pdf", "sha": sha, "id": order, "token": "USDC"}]
    entries = (
        call("/rows", reply={"rows": rows, "nextPageToken": "CiAKGjBpNDd2Nmp2Zml2cXRw"}),
        call(f"/rows/{order}?pageToken=CiAKGjBpNDd2Nmp2Zml2cXRw&key=PROJ-1234", rows, JSON),
        chat(f"Is {sha} safe? connect(password=password)", "Yes, as claude-3-5-sonnet-20241022."),
    )
    assert Kept(*entries).secrets.saved.entries == entries


@pytest.mark.parametrize("lifetime", [3600, -3600])
def test_what_outlived_the_run_is_still_valid_in_twenty_years(lifetime):
    end, secret = NOW + lifetime, "s3cr3t" * 7
    iso = datetime.fromtimestamp(end, timezone.utc).isoformat()
    reply = {"id_token": jwt({"sub": "me", "exp": end}, secret), "expires_at": end}
    reply |= {"expiresOn": end * 1000, "Expiration": iso, "created": NOW - 5}
    cookie = f"sid={secret[::-1]}; Expires={formatdate(end, usegmt=True)}; HttpOnly"
    entry = call("/login", reply=reply, reply_headers=[("Set-Cookie", cookie)])
    response = Kept(entry).answer(entry).response
    got, jar = json.loads(response.body), SimpleCookie(header(response.headers, "set-cookie"))
    claims = json.loads(base64.urlsafe_b64decode(got["id_token"].split(".")[1] + "=="))
    ends = [claims["exp"], got["expires_at"], got["expiresOn"] / 1000]
    ends += [datetime.fromisoformat(got["Expiration"]).timestamp()]
    ends += [parsedate_to_datetime(jar["sid"]["expires"]).timestamp()]
    assert all(each > NOW + 20 * 366 * 86_400 if lifetime > 0 else each == end for each in ends)
    assert (claims["sub"], got["created"], jar["sid"]["httponly"]) == ("me", NOW - 5, True)


def test_a_reply_that_a_trial_adds_loses_its_secrets_and_keeps_the_old_stand_ins():
    token, own = "t0ken" * 5, str(uuid.uuid4())
    kept = Kept(call("/login", reply={"token": token}))
    stand_in = kept.reply(call("/login"))["token"]
    extra = call(f"/more/{own}?token={stand_in}", reply={"access_token": token[::-1]})
    kept.secrets.concealer.grown(Redactor({}), [extra]).save("kept.jsonl")
    kept.open(kept.agent)
    text = Path("kept.jsonl").read_text()
    assert (own in text, token[::-1] in text, f"token={stand_in}" in text) == (False, False, True)
    [saved] = kept.secrets.saved.extras
    calls = (Classifier().classify(each.request) for each in (extra, saved))
    assert len({kept.index.matcher.identify(each).key for each in calls}) == 1


def test_an_edited_body_loses_its_checksum():
    checked = [("x-amz-crc32", "1")]
    entries = (
        call(f"/{name}", reply={name: "pw"}, reply_headers=checked) for name in ("password", "a")
    )
    assert [each.response.headers for each in Kept(*entries).secrets.saved.entries] == [[], checked]


def test_a_url_in_a_secret_store_keeps_its_host_and_a_plain_parameter_its_value():
    secret = "a1B2c3D4" * 3
    stored = call("/secrets/url", reply={"value": f"https://me:pw@db.test/hook/{secret}"})
    plain = {"Parameter": {"Type": "String", "Value": "a-plain-setting-2"}}
    setting = call("/", b"{}", [("X-Amz-Target", "AmazonSSM.GetParameter")], plain)
    kept = Kept(stored, setting)
    url = urlsplit(kept.reply(stored)["value"])
    assert (url.hostname, url.password == "pw", kept.holds(secret)) == ("db.test", False, False)
    assert kept.reply(setting) == plain


def test_a_recording_of_format_1_matches_what_it_masked_and_grows_with_no_secret(monkeypatch):
    def calls(key, token, header, more=""):
        fields = {"key": key, "note": f"I have {token}.", "appid": "a1B2c3D4" * 3}
        yield call(f"/{header}/find?token={key}{more}", headers=[("X-Api-Key", header)])
        yield call("/do", fields, JSON, {"access_token": header})

    kept = Kept()
    masked = Recording(tuple(calls(MASK, MASK, MASK)), "", 1.0, NOW, stored=True)
    lines = [json.dumps(line) for line in masked._lines()]
    lines[0] = json.dumps(
        {"kind": KIND, "format": 1, "entries": 2, "extras": 0, "stdout": "", "seconds": 1}
    )
    Path("kept.jsonl").write_text("\n".join(lines))
    monkeypatch.setenv("A_TOKEN", "canary-variable")
    kept.open(kept.agent)
    today = "A-1", "canary-variable", "canary-in-a-header"
    assert [kept.reply(each) for each in calls(*today)] == [{}, {"access_token": MASK}]
    kept.secrets.concealer.grown(Redactor(), list(calls(*today, "&page=2"))).save("kept.jsonl")
    assert "canary" not in Path("kept.jsonl").read_text()
    assert Recording.load("kept.jsonl").stand_ins == (MASK,)


def test_each_turn_of_a_long_conversation_is_searched():
    draw = random.Random(0)
    secrets = [draw.choice([*OPAQUE.values()])(draw) for _ in range(30)]
    turns = [{"role": "user", "content": f"{'Some words. ' * 50}{each}"} for each in secrets]
    # Each second request is a retry whose last turn is another, with the same opening.
    bodies = [turns[:n] + turns[last : last + 1] for n in range(0, 30, 2) for last in (n, n + 1)]
    entries = [
        call(CHAT, {"model": "m", "messages": each}, JSON, n) for n, each in enumerate(bodies)
    ]
    kept = Kept(*entries)
    assert not any(map(kept.holds, secrets))
    assert [kept.reply(each) for each in entries] == list(range(30))
