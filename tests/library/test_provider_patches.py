import asyncio
import contextvars
import inspect
import pickle
import ssl
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import pytest

import agentic_chaos as ac
from agentic_chaos import chaos_session, patch_anthropic, patch_google, patch_openai
from agentic_chaos.chaos import RateLimitStormError, TokenTimeoutError
from agentic_chaos.chaos.provider_faults import AuthError, ContextLengthError
from agentic_chaos.chaos.streaming import StreamHangError

openai = pytest.importorskip("openai")
anthropic = pytest.importorskip("anthropic")
genai = pytest.importorskip("google.genai")
httpx = pytest.importorskip("httpx")

ASK = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
NO_CERTIFICATES = ssl.SSLContext(
    ssl.PROTOCOL_TLS_CLIENT
)  # Loading them is most of a client's cost.


class Surface(NamedTuple):
    provider: str
    patch: Callable
    ask: Callable
    text: Callable


def ask_google(models, stream=False):
    method = models.generate_content_stream if stream else models.generate_content
    return method(model="m", contents="Hello")


SURFACES = {
    "chat": Surface(
        "openai",
        patch_openai,
        lambda c, **k: c.chat.completions.create(**ASK, **k),
        lambda r: r.choices[0].message.content,
    ),
    "responses": Surface(
        "openai",
        patch_openai,
        lambda c, **k: c.responses.create(model="m", input="Hello", **k),
        lambda r: r.output_text,
    ),
    "anthropic": Surface(
        "anthropic",
        patch_anthropic,
        lambda c, **k: c.messages.create(**ASK, max_tokens=99, **k),
        lambda r: r.content[0].text,
    ),
    "google": Surface(
        "google", patch_google, lambda c, **k: ask_google(c.models, **k), lambda r: r.text
    ),
}


def make_client(provider, url, is_async=False):
    if provider == "google":
        arguments = {"verify": NO_CERTIFICATES}
        options = {
            "base_url": url,
            "client_args": arguments,
            "async_client_args": {**arguments, "ssl": NO_CERTIFICATES},
        }
        return genai.Client(api_key="mock", http_options=options)
    sdk, name = (openai, "OpenAI") if provider == "openai" else (anthropic, "Anthropic")
    mode = "Async" if is_async else ""
    return getattr(sdk, mode + name)(
        base_url=url + "/v1" * (sdk is openai),
        api_key="mock",
        http_client=getattr(sdk, f"Default{mode}HttpxClient")(verify=NO_CERTIFICATES),
    )


async def done(result):
    return await result if inspect.isawaitable(result) else result


class Door:
    """One real SDK client, sync or async, behind one blocking interface."""

    def __init__(self, surface, is_async, url):
        self.provider, self.text = surface.provider, surface.text
        self.loop = asyncio.new_event_loop()
        client = make_client(surface.provider, url, is_async)
        self.used = client.aio if is_async and self.provider == "google" else client
        self.patch = lambda **options: surface.patch(client, **options)
        self.ask = lambda **options: self.run(surface.ask(self.used, **options))

    def run(self, result):
        return self.loop.run_until_complete(done(result))

    def chunks(self):
        async def read(stream):
            return [chunk async for chunk in stream]

        stream = self.ask(stream=True)
        return self.run(read(stream)) if hasattr(stream, "__aiter__") else list(stream)

    def close(self):
        self.run((getattr(self.used, "aclose", None) or self.used.close)())
        self.run(self.loop.shutdown_asyncgens())
        self.loop.close()


@pytest.fixture(
    params=[(name, mode) for name in SURFACES for mode in ("sync", "async")], ids="-".join
)
def door(request, model):
    name, mode = request.param
    door = Door(SURFACES[name], mode == "async", model.url)
    yield door
    door.close()


@pytest.fixture
def client(model):
    with make_client("openai", model.url) as client:
        yield client


def test_degradation_changes_the_sdks_own_object_until_the_session_ends(door, answer):
    with chaos_session("silent_degradation") as session:
        door.patch()
        garbled = door.ask()
    clean = door.ask()
    assert type(garbled) is type(clean)
    assert door.text(clean) == answer != door.text(garbled)
    assert len(door.text(garbled)) == len(answer)
    assert [event.step_name for event in session.events] == [door.provider]


def test_memory_corruption_reaches_into_the_sdks_object(door, answer):
    with chaos_session([ac.MemoryCorruptionFault("truncate")]):
        door.patch()
        assert door.text(door.ask()) == answer[: len(answer) // 2]


ERRORS = [
    (lambda: ac.AuthErrorFault(), AuthError, "AuthenticationError", 401),
    (lambda: ac.AuthErrorFault(403), AuthError, "PermissionDeniedError", 403),
    (lambda: ac.ContextLengthFault(), ContextLengthError, "BadRequestError", 400),
    (lambda: ac.RateLimitStormFault(retry_after=7), RateLimitStormError, "RateLimitError", 429),
    (lambda: ac.TokenTimeoutFault(0), TokenTimeoutError, "APITimeoutError", None),
]


def test_errors_are_ours_and_the_sdks(door, model):
    for build, ours, name, status in ERRORS:
        if door.provider == "google":
            theirs = genai.errors.ClientError if status else httpx.TimeoutException
        else:
            theirs = getattr(openai if door.provider == "openai" else anthropic, name)
        with chaos_session([build()]) as session, pytest.raises(theirs) as raised:
            door.patch()
            door.ask()
        assert raised.value.event is session.events[0]
        for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
            assert isinstance(error, ours) and isinstance(error, theirs)
            assert (type(error).__name__, str(error)) == (ours.__name__, session.events[0].message)
            assert status is None or error.response.status_code == status
    assert model.requests == []


def test_a_rate_limit_says_when_to_retry(client):
    with chaos_session([ac.RateLimitStormFault(retry_after=7)]):
        patch_openai(client)
        with pytest.raises(openai.RateLimitError) as raised:
            client.chat.completions.create(**ASK, stream=True)
    assert (raised.value.retry_after, raised.value.response.headers["retry-after"]) == (7, "7")


def test_stream_faults_hit_only_streams(door, answer):
    assert len(door.chunks()) > 2
    with chaos_session([ac.StreamCutFault(2)]) as session:
        door.patch()
        assert len(door.chunks()) == 2
        assert door.text(door.ask()) == answer
    log = [
        (call["kind"], call["step_name"], call["fault_type"]) for call in session.calls.as_json()
    ]
    assert log == [
        ("call", None, None),
        ("stream", door.provider, "stream_cut"),
        ("call", door.provider, None),
    ]


def test_a_hang_is_also_the_sdks_timeout(door):
    timeouts = openai.APITimeoutError, anthropic.APITimeoutError, httpx.TimeoutException
    with chaos_session([ac.StreamHangFault(delay_seconds=0)]), pytest.raises(timeouts) as raised:
        door.patch()
        door.chunks()
    assert isinstance(raised.value, StreamHangError)


def test_a_stream_keeps_its_interface_and_closes_even_if_unread(client, model):
    async def unread():
        async with make_client("openai", model.url, is_async=True) as client:
            patch_openai(client)
            async with await client.chat.completions.create(**ASK, stream=True) as stream:
                assert not stream.response.is_closed
            assert stream.response.is_closed
            await stream.close()

    with chaos_session("stream_cut") as session:
        patch_openai(client)
        with client.chat.completions.create(**ASK, stream=True) as stream:
            assert not stream.response.is_closed
        assert stream.response.is_closed
        asyncio.run(unread())
    assert session.events == []


def test_a_patch_stays_with_its_client_and_context(client, model):
    elsewhere = contextvars.copy_context()
    before = dict(vars(client.chat.completions))
    with chaos_session("auth_error") as session, make_client("openai", model.url) as other:
        patch = patch_openai(client)
        other.chat.completions.create(**ASK)
        elsewhere.run(client.chat.completions.create, **ASK)
        patch.close()
        patch.close()
        assert vars(client.chat.completions) == before
        client.chat.completions.create(**ASK)
    assert (len(model.requests), len(session.calls)) == (3, 0)


def test_the_client_is_restored_when_the_application_raises():
    client = SimpleNamespace(messages=SimpleNamespace(create=dict))
    with pytest.raises(AuthError), chaos_session("auth_error"):
        patch_anthropic(client)
        client.messages.create()
    assert client.messages.create is dict


def test_refusals(client):
    with pytest.raises(RuntimeError, match="active"):
        patch_openai(client)
    with chaos_session("auth_error,stream_cut") as session:
        for faults in (None, [], ["auth_error", "stream_cut"]):
            with pytest.raises(ValueError, match="exactly one fault"):
                patch_openai(client, faults=faults)
        with pytest.raises(ValueError, match="already configured"):
            patch_openai(client, faults=[ac.AuthErrorFault()])
        with pytest.raises(ValueError, match="no supported"):
            patch_google(object(), faults=["auth_error"])
        patch_openai(client, faults=[session.faults[0]])
        with pytest.raises(RuntimeError, match="already patched"):
            patch_openai(client, faults=["stream_cut"])
        with pytest.raises(AuthError):
            client.chat.completions.create(**ASK)


def test_a_failed_patch_rolls_back():
    class Sealed:
        __slots__ = ()

        def create(self):
            pass

    completions = SimpleNamespace(create=dict)
    client = SimpleNamespace(chat=SimpleNamespace(completions=completions), responses=Sealed())
    with chaos_session("auth_error"):
        with pytest.raises(AttributeError):
            patch_openai(client)
        assert completions.create is dict


def test_a_schedule_reaches_a_patched_client(client):
    with chaos_session(at="1:rate_limit"):
        patch_openai(client)
        client.chat.completions.create(**ASK)
        with pytest.raises(openai.RateLimitError):
            client.chat.completions.create(**ASK)
