"""Which calls write, and which carry an idempotency key. Vendors' URLs are only classified."""

import json

import httpx
import openai
import pytest

from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request
from tests.protocols.test_classify import CHAT, classify, rpc
from tests.support.running import world_in

READ, SPENDS, ACTS = (False, False), (True, False), (True, True)
UUID = "0b0f6f0e-7a55-4a55-9d0c-3f1f3a8f2b11"
FORM = [("Content-Type", "application/x-www-form-urlencoded")]
AWS = [("Authorization", "AWS4-HMAC-SHA256 Credential=x")]
GRANT = b"grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3A"


def effect(*request, **options):
    call = classify(*request, classifier=Classifier(**options))
    return call.write, call.acts


@pytest.mark.parametrize(
    ("place", "read", "write"),
    [
        ("api.test/v1/vector_stores/", "vs_1/search", "vs_1/files"),
        ("api.tavily.com/", "search", "research"),
        ("", "api.exa.ai/search", "api.exa.ai.test/search"),
        ("", "google.serper.dev/news", "api.test/news"),
        ("i-1.svc.e.pinecone.io/", "query", "vectors/upsert"),
        ("db.test/collections/c/points", "/query", "/delete"),
        ("db.test", ":6333/collections/c/points", "/collections/c/points"),
        ("db.test/orders/", "_search?size=1", "_doc/_search"),
        ("db.test/", "_msearch", "saved_search"),
        ("s.search.windows.net/indexes('i')/docs/", "search.post.search", "search.index"),
        ("a-dsn.algolia.net/1/indexes/", "*/queries", "*/batch"),
        ("api.notion.com/v1/", "search", "pages"),
        ("api.telegram.org/bot1:a/", "getChat", "getUpdates"),
        ("api.test/model/", "amazon.titan-embed-text-v2%3A0/invoke", "payroll/invoke"),
        ("api.test/v1/", "publishers/google/models/e:predict", "endpoints/1:predict"),
    ],
)
def test_a_post_that_reads_is_told_from_its_neighbour(place, read, write):
    assert effect(f"POST https://{place}{read}", {"inputText": "hi"}) == READ
    assert effect(f"POST https://{place}{write}", {"inputText": "hi"}) == ACTS


def test_a_read_is_known_only_under_post():
    assert effect("PUT http://db.test:6333/collections/c/points") == ACTS


def test_a_prediction_that_is_saved_to_a_bucket_acts():
    saved = {"parameters": {"storageUri": "gs://b"}}
    assert effect("POST /v1/publishers/google/models/imagen:predict", saved) == ACTS


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://api.telegram.org/bot1:a-b/sendMessage?text=hi", ACTS),
        ("http://bots.test/bot1%3Aa/test/SENDMESSAGE", ACTS),
        ("https://api.telegram.org/bot1:a/GetMe", READ),
        ("https://api.telegram.org/file/bot1:a/photo", READ),
        ("https://api.test/bottles/list", READ),
    ],
)
def test_telegram_acts_on_a_get(url, expected):
    assert effect(f"GET {url}") == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"query": "{ me { id } }"}, READ),
        ({"query": "# Mine\nquery Q($n: Int) { a(n: $n) }", "variables": {"n": 1}}, READ),
        ([{"query": "query{a}"}, {"query": "fragment F on T { a } { ...F }"}], READ),
        ({"query": "mutation { pay }"}, ACTS),
        ({"query": "query A { a }mutation B { pay }", "operationName": "B"}, ACTS),
        ([{"query": "{ a }"}, {"query": "mutation { pay }"}], ACTS),
        ({"query": "{ a }", "save_as": "mine"}, ACTS),
        ({"query": '{"delete": "orders"}'}, ACTS),
        ({"query": "DELETE FROM orders"}, ACTS),
        ({"query": "query the supplier about order 7"}, ACTS),
    ],
)
def test_graphql(body, expected):
    assert effect("POST /graphql", body) == expected


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("DynamoDB_20120810.GetItem", READ),
        ("DynamoDB_20120810.Query", READ),
        ("DynamoDB_20120810.DeleteItem", ACTS),
        ("DynamoDB_20120810.ExecuteStatement", ACTS),
        ("AmazonSQS.ReceiveMessage", ACTS),
    ],
)
def test_dynamodb(target, expected):
    assert effect("POST /", {"TableName": "t"}, [("X-Amz-Target", target)]) == expected


@pytest.mark.parametrize(
    ("line", "body", "expected"),
    [
        ("POST /oauth/token", b"grant_type=refresh_token&refresh_token=r", SPENDS),
        ("POST /oauth.v2.access", b"code=c&grant_type=authorization_code", SPENDS),
        ("POST /token?grant_type=refresh_token", {"refresh_token": "r"}, SPENDS),
        ("POST /token", {"grantType": "refresh_token", "refreshToken": "r"}, SPENDS),
        ("POST /token", b"grant_type=password", SPENDS),
        ("POST /token/", {"grant_type": "client_credentials"}, READ),
        ("POST /token", GRANT + b"jwt-bearer&assertion=a", READ),
        ("POST /v1/token", GRANT + b"token-exchange", READ),
        ("POST /oauth/clients", {"grant_type": "client_credentials"}, ACTS),
        ("POST /token", {"note": "a&grant_type=client_credentials&b"}, ACTS),
    ],
)
def test_requests_for_tokens(line, body, expected):
    assert effect(line, body) == expected


def sent_by_openai(use):
    calls = []

    def record(request):
        ours = Request(request.method, str(request.url), [*request.headers.items()], request.read())
        calls.append(Classifier().classify(ours))
        return httpx.Response(200, json={"data": []})

    client = httpx.Client(transport=httpx.MockTransport(record))
    use(openai.OpenAI(api_key="k", base_url="http://127.0.0.1:1/v1", http_client=client))
    return calls[0].write, calls[0].acts


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"conversation": "conv_1"}, SPENDS),
        ({"conversation": {"id": "conv_1"}, "tools": [{"type": "mcp"}]}, ACTS),
        ({"conversation": None, "metadata": {"conversation": "7"}}, READ),
    ],
)
def test_a_turn_of_a_stored_conversation(more, expected):
    assert (
        sent_by_openai(
            lambda ai: ai.responses.with_raw_response.create(model="m", input="hi", **more)
        )
        == expected
    )


def test_a_vector_store_search_reads():
    assert sent_by_openai(lambda ai: ai.vector_stores.search("vs_1", query="hi")) == READ


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ({"type": "mcp", "server_url": "litellm_proxy"}, ACTS),
        ({"type": "function", "function": {"name": "mcp_pay"}}, READ),
    ],
)
def test_hosted_tools_in_a_chat(tool, expected):
    assert effect("POST /v1/chat/completions", CHAT | {"tools": [tool]}) == expected


def test_the_users_globs_overrule_the_tables():
    assert effect("GET /send?to=1", write=["/send"], read_only=["api.test"]) == ACTS
    assert effect("GET /look", write=["/send"]) == READ
    assert effect("POST /graphql", {"query": "{ a }"}, write=["/graphql"]) == ACTS
    assert effect("GET https://api.telegram.org/bot1:a/logOut", read_only=["*/logOut"]) == READ
    assert effect("POST /v1/chat/completions", CHAT, write=["api.test"]) == READ


@pytest.mark.parametrize(
    ("line", "body", "headers", "key"),
    [
        ("POST /pay", {}, [("Idempotency-Key", "k")], "k"),
        ("POST /pay", {}, [("PayPal-Request-Id", "k")], "k"),
        ("POST /pay", {}, [("Repeatability-Request-ID", "k")], "k"),
        ("POST /pay?idempotency_key=k", {}, [], "k"),
        ("POST /pay", {"idempotencyKey": 7}, [], "7"),
        ("POST /pay", b"a=1&idempotency_key=k", FORM, "k"),
        ("POST /graphql", {"variables": {"input": {"idempotencyKey": "k"}}}, [], "k"),
        ("POST /mcp", rpc("tools/call", name="pay", arguments={"idempotency_key": "k"}), [], "k"),
        ("POST /rpc", rpc("pay", idempotency_key="k"), [], "k"),
        ("POST /", {"clientToken": UUID}, [], UUID),
        ("POST /", b"Action=RunInstances&ClientToken=k", FORM + AWS, "k"),
        ("POST /", {"ClientRequestToken": "k"}, [], "k"),
        ("POST /", {"Entries": [{"MessageDeduplicationId": k} for k in "ab"]}, AWS, "a b"),
        ("POST /", b"Entries.member.1.MessageDeduplicationId=k", FORM + AWS, "k"),
        ("POST https://compute.googleapis.com/instances?requestId=k", {}, [], "k"),
        ("POST /approve?requestId=17", {"request_id": 17, "requestId": UUID}, AWS, None),
        ("POST /pay", {"clientToken": "a-credential"}, [("X-Request-Id", UUID)], None),
        ("POST /log", {"entry": {"idempotency_key": "k"}}, [], None),
        ("POST /pay", {"idempotency_key": "", "idempotencyKey": True, "key": "k"}, [], None),
    ],
)
def test_idempotency_keys(line, body, headers, key):
    assert classify(line, body, headers).idempotency_key == key


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ({}, [("ORDER-REF", "k")]),
        ([{"order": {"order-ref": "k"}}], [("Idempotency-Key", "new each time")]),
        (b"order[order-ref]=k", FORM),
        (rpc("tools/call", name="pay", arguments={"order": {"Order-Ref": "k"}}), []),
    ],
)
def test_a_key_that_the_user_names(body, headers):
    named = Classifier(idempotency_key=["Order-Ref"])
    assert classify("POST /pay", body, headers, named).idempotency_key == "k"


@pytest.mark.parametrize(
    ("name", "duplicate"), [("PayPal_Request_Id", False), ("X_Request_Id", True)]
)
def test_a_retry_with_a_vendors_key_is_not_accused(tmp_path, name, duplicate):
    with world_in(tmp_path) as world:
        agent = world.script(f"""
            import socket
            socket.setdefaulttimeout(5)
            try:
                pay({name}="k")
            except OSError:
                pay({name}="k")
        """)
        world.chaos("explore", "--faults", "timeout_after_commit", "--", *agent)
        results = world.saved(".agentic-chaos/explore.json")["results"]
    assert results
    assert ("duplicate_side_effect" in json.dumps(results)) is duplicate
