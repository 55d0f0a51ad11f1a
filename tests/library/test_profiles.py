import pytest

from agentic_chaos import load_profile
from agentic_chaos.chaos.profiles import profile_seed

PRODUCTION_LIKE = """
[profiles.production-like]
faults = ["rate_limit_storm", "token_timeout"]
probability = 0.1
seed = 42

[profiles.production-like.parameters.token_timeout]
hang_seconds = 0.2
"""


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "chaos.toml"


@pytest.mark.parametrize(
    "text",
    [
        PRODUCTION_LIKE,
        "\ufeff" + PRODUCTION_LIKE.replace("\n", "\r\n"),
        PRODUCTION_LIKE.replace("token_timeout", "Token-Timeout"),
    ],
    ids=["plain", "windows", "spelling"],
)
def test_a_profile_gives_fresh_seeded_faults(path, text):
    path.write_bytes(text.encode())
    storm, timeout = load_profile("production-like")
    assert (storm.name, storm.probability, timeout.hang_seconds) == ("rate_limit_storm", 0.1, 0.2)
    again, _ = load_profile("production-like", path)
    assert [storm.should_trigger() for _ in range(99)] == [
        again.should_trigger() for _ in range(99)
    ]
    assert profile_seed("production-like") == 42


def test_parameters_override_the_profile(path):
    path.write_text(PRODUCTION_LIKE + "probability = 1.0")
    assert [fault.probability for fault in load_profile("production-like")] == [0.1, 1.0]


ONE = '[profiles.p]\nfaults = ["auth_error"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Unknown chaos profile"),
        (PRODUCTION_LIKE, "Unknown chaos profile.*production-like"),
        ("[profiles.p", "not valid TOML"),
        ("profiles.p = 1", "must be a table"),
        ("[profiles.p]\nfaults = []", "non-empty"),
        ('[profiles.p]\nfaults = "auth_error"', "list"),
        ('[profiles.p]\nfaults = ["nope"]', "Unknown fault"),
        ('[profiles.p]\nfaults = ["auth_error", "Auth-Error"]', "duplicate"),
        (ONE + "sed = 1", "Did you mean 'seed'"),
        (ONE + "seed = true", "seed must be"),
        (ONE + "probability = 2", "probability"),
        (ONE + "parameters = 1", "Invalid profile parameters"),
        (ONE + "parameters.token_timeout = {}", "Invalid profile parameters"),
        (ONE + "parameters.auth_error.colour = 1", "Invalid profile parameters"),
        (ONE + "parameters.auth_error.status_code = 500", "Invalid profile parameters"),
    ],
)
def test_a_bad_profile_names_the_file_and_the_cause(path, text, message):
    path.write_text(text)
    with pytest.raises(ValueError, match=message) as raised:
        load_profile("p")
    assert "chaos.toml" in str(raised.value)


def test_a_missing_file(path):
    with pytest.raises(OSError, match=r"chaos\.toml"):
        load_profile("p")
