"""What is special to Bedrock: signed requests, botocore's waits, and frames with checksums."""

import re
import time

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from agentic_chaos import mock
from agentic_chaos.chaos.engine import WireEngine
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.intercept.attaching import intercepting
from agentic_chaos.protocols.http import Request
from agentic_chaos.protocols.providers.bedrock.converse import CONVERSE
from agentic_chaos.protocols.providers.bedrock.invoke import INVOKE
from agentic_chaos.protocols.providers.conversation import ModelReply, ToolCall
from agentic_chaos.recording.secrets.substitution import Substitution
from tests.support.other_sdks import ACCESS_KEY, REGION, SECRET_KEY, anthropic_on_bedrock, bedrock

MODEL = "arn:aws:bedrock:us-east-1:1:inference-profile/us.m-v1:0"


def converse(url, attempts=1):
    said = [{"role": "user", "content": [{"text": "Hello."}]}]
    return bedrock(url, attempts=attempts).converse(modelId=MODEL, messages=said)


def invoke(url):
    said = [{"role": "user", "content": "Hello."}]
    # We cannot undo this coding, and would take it out of an unsigned request.
    options = {"max_tokens": 9, "extra_headers": {"Accept-Encoding": "gzip, compress"}}
    return anthropic_on_bedrock(url).messages.create(model=MODEL, messages=said, **options)


def engine_with(schedule):
    return WireEngine(FaultPlan.of(at=schedule).session())


def signature_holds(request):
    headers = {name.lower(): value for name, value in request.headers}
    names, given = re.search(
        "SignedHeaders=(.*), Signature=(.*)", headers["authorization"]
    ).groups()
    signed = {name: headers[name] for name in names.split(";")}
    again = AWSRequest(request.method, request.url, signed, request.body)
    again.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(ACCESS_KEY, SECRET_KEY), "bedrock", REGION)
    text = signer.string_to_sign(again, signer.canonical_request(again))
    return signer.signature(text, again) == given


@pytest.mark.parametrize("ask", [converse, invoke])
@pytest.mark.parametrize(("fault", "hits"), [("distractor", 0), ("output_truncated", 1)])
def test_a_signed_request_arrives_as_it_was_signed(ask, fault, hits):
    engine = engine_with(f"0:{fault}")
    with mock.serve() as model, intercepting(engine):
        ask(model.url)
    [request] = model.requests
    assert signature_holds(request)
    assert not signature_holds(request._replace(body=request.body + b" "))
    assert sum(engine.session.event_counts.values()) == hits


def test_botocore_waits_as_long_as_a_rate_limit_asks(monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    with mock.serve() as model, intercepting(engine_with("0:rate_limit")):
        assert converse(model.url, attempts=2)["stopReason"] == "end_turn"
    assert 2 in waits


@pytest.mark.parametrize("dialect", [CONVERSE, INVOKE], ids=lambda dialect: dialect.name)
def test_a_secret_in_a_stream_is_swapped_and_its_frames_stay_sound(dialect):
    def reply(secret):
        return ModelReply(f"It is {secret}.", (ToolCall(secret, "f", "{}"),))

    old, new = "sk-0123456789abcdefghij", "sk-stand-in"
    swap = Substitution()
    swap.add(old, new)
    body = b'{"anthropic_version": "v", "messages": []}'
    request = Request("POST", f"http://bedrock.test/model/m/{dialect.name}", [], body)
    swapped = swap.response(request, dialect.write(reply(old), {}, model="m", streamed=True))
    assert dialect.read(swapped)[:2] == reply(new)[:2]
    assert all(event.data for event in dialect.framing.parse(swapped.body))
