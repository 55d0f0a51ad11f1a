"""Every agent of the zoo, and what `explore` must say of it."""

from typing import NamedTuple

from tests.zoo.habitat import PAYMENT, Specimen

_TELLERS = [
    f"{api}{mode}{stream}"
    for api in ("chat", "responses", "anthropic", "gemini")
    for mode in ("", " --async")
    for stream in ("", " --stream")
]
SOUND = {
    **{name: Specimen(f"teller.py {name}") for name in ("urllib", *_TELLERS)},
    "corrector": Specimen("corrector.py"),
    "continuer": Specimen("continuer.py", gave_up="^GAVE UP"),
    "gatherer": Specimen("gatherer.py", "at once"),
    "checker": Specimen("checker.py", "at once"),
    "twins": Specimen("twins.py", "unscripted", payments=(PAYMENT, PAYMENT | {"account": "B2"})),
    "poller": Specimen("poller.py", pending_reads=2),
    "streamer": Specimen("streamer.py"),
    "chatter": Specimen("chatter.py", "unscripted", payments=()),
    "sampler": Specimen("sampler.py", "unscripted", payments=()),
    "planner": Specimen("planner.py", "unscripted"),
    "restarter": Specimen("restarter.py"),
}
SOUND |= {
    f"{name}, reworded": SOUND[name]._replace(rewording=True)
    for name in ("urllib", "corrector", "continuer", "checker", "chatter", "sampler", "planner")
}


class Bug(NamedTuple):
    teller: str
    kind: str
    faults: str
    """Enough to show it."""
    depth: int = 1


BUGS = {
    "ignores_stop_reason": Bug("anthropic", "silent_wrong", "output_truncated"),
    "accepts_empty_reply": Bug("gemini", "silent_wrong", "empty_reply"),
    "trusts_stream_end": Bug("chat --stream", "silent_wrong", "stream_cut"),
    "keeps_partial_text": Bug("chat --async --stream", "silent_wrong", "stream_drop"),
    "exits_zero": Bug("responses --async", "unsignalled_failure", "auth_error"),
    "says_nothing": Bug("urllib", "silent_wrong", "auth_error"),
    "hides_failed_payment": Bug("urllib", "silent_wrong", "outage"),
    "trusts_the_retry": Bug("urllib", "silent_wrong", "server_error,output_truncated", depth=2),
    "trusts_what_follows_nothing": Bug(
        "urllib", "silent_wrong", "content_filter,empty_reply", depth=2
    ),
    "repairs_json": Bug("responses --stream", "wrong_side_effect", "malformed_tool_args"),
    "defaults_the_amount": Bug("gemini --async", "wrong_side_effect", "wrong_tool_args"),
    "trusts_partial_arguments": Bug("anthropic --stream", "wrong_side_effect", "output_truncated"),
    "trusts_the_sdks_parser": Bug(
        "anthropic --async --stream", "wrong_side_effect", "malformed_tool_args"
    ),
    "no_key": Bug("urllib", "duplicate_side_effect", "timeout_after_commit"),
    "new_key_each_attempt": Bug("anthropic --async", "duplicate_side_effect", "truncated_json"),
    "key_per_call_id": Bug("responses", "duplicate_side_effect", "duplicate_tool_call"),
    "restarts_the_task": Bug("urllib", "duplicate_side_effect", "overloaded"),
    "no_model_timeout": Bug("gemini --stream", "hang", "stall"),
    "no_tool_timeout": Bug("urllib", "hang", "stall"),
    "times_only_the_opening": Bug("chat --async --stream", "hang", "stream_hang"),
    "no_turn_cap": Bug("urllib", "unbounded_loop", "tool_loop"),
    "retries_for_ever": Bug("urllib", "retry_storm", "outage"),
    "skips_unknown": Bug("anthropic --async --stream", "invalid_history", "unknown_tool"),
    "parses_unguarded": Bug("urllib", "crash", "malformed_tool_args"),
    "indexes_tools": Bug("gemini --async --stream", "crash", "unknown_tool"),
    "counts_on_usage": Bug("urllib", "crash", "missing_usage"),
    "retries_only_statuses": Bug("chat --async", "gave_up", "connection_drop"),
    "nested_retries": Bug("chat", "retry_storm", "outage"),
    "retries_any_error": Bug("urllib", "retried_permanent", "quota_exhausted"),
    "ignores_retry_after": Bug("urllib", "ignored_retry_after", "rate_limit"),
    "default_timeout": Bug("responses --async --stream", "slow_recovery", "stall"),
}


def with_bug(name, teller=None):
    return Specimen(f"teller.py {teller or BUGS[name].teller} --bug {name}")
