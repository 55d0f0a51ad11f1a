import pytest

from agentic_chaos.support.redact import Redactor

SECRET = "canary-0123456789"


@pytest.mark.parametrize(
    "text",
    [
        "https://{}@example.com/v1",
        "https://{}:@example.com/v1",
        "curl -H 'Authorization: Bearer {}' url",
        "X-Api-Key: {}\r\n",
        'Content-Disposition: form-data; name="api_key"\r\n\r\n{}\r\n--b--',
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "latin-1"])
def test_a_body_loses_its_secret_in_any_usual_encoding(encoding):
    body = Redactor({"A_TOKEN": SECRET}).body(f"é {SECRET} é".encode(encoding))
    assert body.decode(encoding) == "é [redacted] é"
