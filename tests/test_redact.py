import json
import random
import uuid

import pytest

from agentic_chaos.protocols.http import Request
from agentic_chaos.support.redact import Redactor, redactor
from agentic_chaos.support.redact.replacer import Replacer

SECRET = "canary-0123456789"


@pytest.mark.parametrize(
    "text",
    [
        "https://{}@example.com/v1",
        "https://{}:@example.com/v1",
        "curl -H 'Authorization: Bearer {}' url",
        "X-Api-Key: {}\r\n",
        'Content-Disposition: form-data; name="api_key"\r\n\r\n{}\r\n--b--',
        "/weather?q=Oslo&appid={}&units=metric",
        "/callback?code={}",
        "/vision?subscription-key={}",
        "/object?X-Goog-Signature={}",
        "agent.py --openai-api-key {} --verbose",
        "AccountName=shop;AccountKey={};EndpointSuffix=core.windows.net",
        "grant_type=x&client_assertion={}",
        '{{"auth": {{"client_token": "{}"}}}}',
        '{{"arguments": "{{\\"jwt\\": \\"{}\\"}}"}}',
        "<Credentials><SecretAccessKey>{}</SecretAccessKey></Credentials>",
        "{{'apiSecret': '{}'}}",
    ],
)
def test_a_credential_is_known_by_where_it_stands(text):
    redacted = Redactor({}).text(text.format(SECRET))
    assert redacted == text.format("[redacted]") == Redactor({}).text(redacted)


@pytest.mark.parametrize("line", ["A_KEY={} python a.py", "cd x; B=1 A_KEY='{}' python a.py"])
def test_a_secret_assigned_in_a_shell_command_is_masked_wherever_it_appears(line):
    redactor = Redactor({})
    assert redactor.words(["sh", "-c", line.format(SECRET)])[2] == line.format("[redacted]")
    assert redactor.text(f"key {SECRET}.") == "key [redacted]."


@pytest.mark.parametrize(
    "text",
    [
        '{"key": "PROJ-1234", "value": "a long enough value", "code": "rate_limit_exceeded"}',
        '{"Key": "reports/2026/q3-final.pdf", "nextPageToken": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"}',
        '{"key": "7c9e6679-7425-40de-944b-e07fc1f90ae7", "value": "9fceb02d0ae598e95dc970b7"}',
        '{"token": "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"}',
        '{"password": "************", "api_key": "YOUR_API_KEY", "access_token": "${TOKEN}"}',
        '{"token": "USDC"}, {"token": "internationalization", "logprob": -0.1}',
        '{"password": {"type": "string"}, "max_tokens": 100, "authorization": "required"}',
        'connect(password=password, token=self.access_token, api_key=os.environ["KEY"])',
        "/country?code=NO --max-tokens 4096 --model claude-3-5-sonnet-20241022",
        "The key: be brief. A secret is safe with me.",
    ],
)
def test_ordinary_data_is_left_alone(text):
    assert Redactor({}).text(text) == text


@pytest.mark.parametrize(
    "token",
    [
        "ghp_" + "a1B2" * 9,
        "AKIA" + "Q2W3" * 4,
        "AIza" + "Sy0_x" * 7,
        "sk-ant-api03-" + "x9Y" * 31 + "AA",
        "sk_live_" + "4eC3" * 6,
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJtZSJ9.c2lnbmF0dXJl",
    ],
)
def test_a_token_is_known_by_its_format(token):
    assert Redactor({}).text(f"It was {token}, then.") == "It was [redacted], then."


@pytest.mark.parametrize(
    "url", ["https://hooks.slack.com/services/T01/B02/{}", "https://discord.com/api/webhooks/17/{}"]
)
def test_a_webhook_loses_its_last_part(url):
    assert Redactor({}).text(url.format("a1B2c3D4" * 3)) == url.format("[redacted]")


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        *((name, SECRET, True) for name in ("DB_PASS", "GITHUB_PAT", "PGPASSWORD", "MYSQL_PWD")),
        *((name, SECRET, False) for name in ("KEYBOARD", "TOKENIZER", "COMPASS", "PWD", "PATH")),
        ("TOKEN_URL", "https://login.example/oauth/token", False),
        ("JIRA_PROJECT_KEY", "SHOP24", False),
        ("KEY_FILE", "/run/keys/service.json", False),
    ],
)
def test_a_variable_is_secret_by_the_words_of_its_name(name, value, is_secret):
    assert Redactor({name: value}).text(value) == ("[redacted]" if is_secret else value)


def get(url):
    return Request("GET", url, [], b"")


def test_an_opaque_value_is_secret_unless_a_reply_gave_it():
    own, given, known = str(uuid.uuid4()), str(uuid.uuid4()), Redactor({})
    known.learn_reply(get("http://h/orders"), [], json.dumps([given]).encode())
    known.learn_request(get(f"http://h/{own}/orders/{given}/Meta-Llama-3-1-405B-Instruct"), b"")
    assert [secret.value for secret in known.known] == [own]


def test_fresh_ids_crowd_out_no_secret(monkeypatch):
    monkeypatch.setattr(redactor, "MAX_KNOWN_SECRETS", 5)
    known = Redactor({})
    for _ in range(20):
        known.learn_request(get(f"http://h/{uuid.uuid4()}"), b"")
    known.learn_request(get(f"http://h/?api_key={SECRET}"), b"")
    assert (len(known.known), known.text(SECRET)) == (6, "[redacted]")


@pytest.mark.parametrize("seed", range(20))
def test_many_values_are_replaced_as_a_plain_scan_would(seed):
    draw = random.Random(seed)
    values = {"".join(draw.choices("ab", k=draw.randint(6, 9))) for _ in range(12)}
    text, expected, replacer = "".join(draw.choices("ab", k=300)), "", Replacer()
    for value in values:
        replacer.add(value, value.upper())
    while len(expected) < len(text):
        here = [value.upper() for value in values if text.startswith(value, len(expected))]
        expected += max(here, key=len, default=text[len(expected)])
    assert replacer.replace(text) == expected != text


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "DB_PASSWORD", "value": "%s"}',
        '<add key="DbPassword" value="%s"/>',
        "- name: API_TOKEN\n  value: %s\n",
        "redis:\n  password: %s\n",
        "curl -s -u admin:%s https://example.com",
        "mysql -uroot -p%s shop",
    ],
)
def test_a_password_is_known_in_settings_and_commands(text):
    assert Redactor({}).text(text % "swordfishtrombone") == text % "[redacted]"


@pytest.mark.parametrize(
    "line",
    [
        'API_KEY: str = "@"',
        'get(url, auth=("bob", "@"))',
        'os.environ["OPENAI_API_KEY"] = "@"',
        'token = os.getenv("BANK_TOKEN", "@")',
        'key = os.getenv("BANK_TOKEN") or "@"',
        "const it = process.env.BANK_TOKEN ?? '@';",
        'client = OpenAI(api_key="@", model="gpt-4o-mini")',
        'api_key = ("@")',
        'SIGNING_SECRET = b"@"',
        'API_KEYS = ["@", "@"]',
    ],
)
def test_a_secret_in_source_code_is_masked(line):
    assert Redactor({}).code(line.replace("@", "zq81mmsk2")) == line.replace("@", "[redacted]")


@pytest.mark.parametrize("line", ['login(password="@")', 'headers["Authorization"] = "@"'])
def test_a_secret_of_several_words_is_masked(line):
    assert Redactor({}).code(line.replace("@", "Token zq81")) == line.replace("@", "[redacted]")


@pytest.mark.parametrize(
    "line",
    [
        'headers["Authorization"] = "Bearer " + token',
        'OpenAI(api_key=os.environ["OPENAI_API_KEY"], model="gpt-4o-mini")',
        'token = fetch_token()["access_token"]',
        'headers = {"Authorization": f"Bearer {token}"}',
    ],
)
def test_code_that_only_fetches_a_secret_stays(line):
    assert Redactor({}).code(line) == line
