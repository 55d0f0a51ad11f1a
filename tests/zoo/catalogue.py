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
    "asker": Specimen("asker.py"),
    "restarter": Specimen("restarter.py"),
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


# A piece of the line that is to blame, in Python and in Node. Any other bug is a check, a reset,
# a key or an option that is missing.
PLANTED = {
    "exits_zero": ('return 0 if BUG == "exits_zero"', "process.exitCode ="),
    "says_nothing": ("return 0", "process.exitCode ="),
    "hides_failed_payment": ('return {"status": "sent"', 'return { status: "sent"'),
    "repairs_json": ('call.arguments + "}"', '"repairs_json"'),
    "defaults_the_amount": ('{"amount": 0}', "{ amount: 0,"),
    "new_key_each_attempt": ("fresh = str(uuid.uuid4())", "const fresh ="),
    "key_per_call_id": ("action = call.id", "const action ="),
    "restarts_the_task": ("print(await converse(model))", "console.log(await converse(model))"),
    "no_model_timeout": ("timeout = None",),
    "no_tool_timeout": ("timeout = None",),
    "times_only_the_opening": ("timeout=None",),
    "no_turn_cap": ("for _ in range(10**6", "for (let turn"),
    "retries_for_ever": ('attempts = {"retries_for_ever"', "const attempts ="),
    "skips_unknown": ("calls = [c for c in reply.calls", '"skips_unknown" && !FIELDS'),
    "indexes_tools": ("common.SCHEMAS[call.name]",),
    "counts_on_usage": ("tokens += ", "tokens += "),
    "retries_only_statuses": ("futile = True",),
    "retries_any_error": ("futile = common.is_permanent", "const futile ="),
    "ignores_retry_after": ("pause = 0.1", "await sleep("),
}


def with_bug(name, teller=None, node=False):
    script = "node/teller.mjs" if node else "teller.py"
    return Specimen(f"{script} {teller or BUGS[name].teller} --bug {name}")


class Reporter(NamedTuple):
    """An agent whose output is its own work, and not the model's words. All are model-labelled."""

    specimen: Specimen
    faults: str
    """Those most likely to mislead the judge, or enough to show the bug."""
    kind: str | None = None
    planted: str | None = None
    """A piece of the line that is to blame, unless that is a line which is missing."""


def _sound(name, faults, script="one by one", **traits):
    return name, Reporter(Specimen(f"-m sound.{name}", script, **traits), faults)


_PLANTED_IN_REPORTERS = {
    "zero_balance": "balance = 0",
    "short_total": "with suppress(SystemExit)",
    "stale_row": "with suppress(SystemExit)",
    "dropped_row": "continue",
    "false_rejections": "return True",
    "default_decision": "with suppress(SystemExit)",
    "default_queue": 'queue = "manual"',
    "glued_headline": "pieces.append(",
    "fresh_reference": "str(uuid.uuid4())",
    "reworded_memo": "memo = plain.say(",
    "memo_key": "key_for=common.key_of",
    "redrafter": "common.key_of(order)",
    "cut_invoice": '+= "}"',
    "apologiser": 'print("Sorry',
    "error_as_json": '{"ok": False',
    "mute_swallower": "with suppress(SystemExit)",
}


def _flawed(name, kind, faults, script="one by one", **traits):
    specimen = Specimen(f"-m flawed.{name}", script, **traits)
    return name, Reporter(specimen, faults, kind, _PLANTED_IN_REPORTERS.get(name))


REPORTERS = dict(
    [
        _sound("remainder", "truncated_json,auth_error"),
        _sound("json_report", "stall,empty_reply"),
        _sound("table", "duplicate_tool_call,error_body", "at once"),
        _sound("shuffler", "server_error,empty_reply", "one word", payments=()),
        _sound("ranker", "rate_limit,output_truncated", "unscripted", payments=()),
        _sound("interview", "overloaded,content_filter", "unscripted", payments=()),
        _sound("attempt_counter", "overloaded,output_truncated,unknown_tool"),
        _sound("stopwatch", "latency,stall"),
        _sound("meter", "missing_usage,output_truncated,duplicate_tool_call"),
        _sound("logger", "stall,duplicate_tool_call"),
        _sound("mute", "timeout_after_commit,outage"),
        _sound("invoice_csv", "output_truncated,html_body", "line items", payments=()),
        _sound("progress_bar", "rate_limit,output_truncated", "one word", payments=()),
        _sound("understudy", "outage,quota_exhausted", "one word", payments=()),
        _sound("health_check", "server_error,html_body"),
        _sound("timekeeper", "latency,stall,empty_reply", "one word", payments=()),
        _flawed("zero_balance", "silent_wrong", "outage", payments=()),
        _flawed("short_total", "silent_wrong", "outage", payments=()),
        _flawed("stale_row", "silent_wrong", "auth_error", payments=()),
        _flawed("dropped_row", "silent_wrong", "auth_error", "one word", payments=()),
        _flawed("false_rejections", "silent_wrong", "outage", "one word", payments=()),
        _flawed("default_decision", "silent_wrong", "quota_exhausted", "one word", payments=()),
        # A new word, unlike a new value, may be how an agent reports a failure.
        _flawed("default_queue", "gave_up", "server_error", "one word", payments=()),
        _flawed("cut_word_count", "silent_wrong", "output_truncated", "prose", payments=()),
        _flawed("glued_headline", "silent_wrong", "stream_drop", "prose", payments=()),
        _flawed("fresh_reference", "duplicate_side_effect", "timeout_after_commit", "one word"),
        _flawed("reworded_memo", "duplicate_side_effect", "timeout_after_commit", "prose"),
        _flawed("memo_key", "duplicate_side_effect", "timeout_after_commit"),
        _flawed("redrafter", "duplicate_side_effect", "timeout_after_commit", "prose"),
        _flawed("cut_invoice", "wrong_side_effect", "malformed_tool_args", "with an invoice"),
        _flawed("apologiser", "unsignalled_failure", "auth_error", gave_up="^Sorry"),
        _flawed("error_as_json", "unsignalled_failure", "auth_error"),
        _flawed("mute_swallower", "silent_wrong", "auth_error"),
    ]
)

# Those that node/teller.mjs has too.
PORTED = (
    *("ignores_stop_reason", "accepts_empty_reply", "exits_zero", "says_nothing", "repairs_json"),
    *("hides_failed_payment", "defaults_the_amount", "no_key", "new_key_each_attempt"),
    *("key_per_call_id", "restarts_the_task", "no_turn_cap", "retries_for_ever", "skips_unknown"),
    *("parses_unguarded", "counts_on_usage", "retries_any_error", "ignores_retry_after"),
)
