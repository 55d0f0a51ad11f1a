"""Records the one real run that a search makes, and refuses an agent that is unsafe to replay."""

import time
from collections.abc import Sequence

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.delivery import MAX_REPLY_BYTES
from agentic_chaos.chaos.fault_plan import FaultPlan
from agentic_chaos.chaos.watch import Watch
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.process.output import MAX_OUTPUT_BYTES
from agentic_chaos.process.sandbox.hooked import Level, Sandbox
from agentic_chaos.recording.file import Entry, Failure, Recording
from agentic_chaos.search.suite import with_tests
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import Redactor
from agentic_chaos.support.redact.names import is_secret_variable
from agentic_chaos.trials.effects import uncontained, work_of
from agentic_chaos.trials.real_run import NO_CALL_HINT
from agentic_chaos.trials.runner import Finished, TrialRunner
from agentic_chaos.trials.settings import Settings, flag_of

# Models and tokenizers are downloaded as housekeeping. Trials fetch these again, if they must.
_MAX_HOUSEKEEPING_BYTES = 8 << 20
_MAX_FILES_NAMED = 10


class Unexplorable(Exception):
    """The search cannot start. The message says why, and what to try."""

    sandbox: Level | None = None
    redactor: Redactor | None = None
    """It knows the secrets that the agent's runs have shown."""


def record(launcher: Launcher, settings: Settings) -> tuple[Recording, Finished]:
    watch, mode = Watch(), Mode(sandbox="real", profile=True, warms=not settings.no_fork, test="")
    clean = TrialRunner(launcher, settings).run(FaultPlan(), watch, mode)
    require_success("The clean run", clean)
    if not clean.attempts:
        unseen = f"The clean run made no call that we could see. {NO_CALL_HINT}"
        raise Unexplorable(unseen + _remarks(clean))
    if large := next((each for each in clean.attempts if each.oversized), None):
        raise Unexplorable(
            f"The reply to {launcher.redactor.text(large.call.label)} is over the limit of "
            f"{MAX_REPLY_BYTES >> 20} MiB, so it cannot be recorded. --ignore GLOB leaves it out."
        )
    files = [f"file {path}" for path, _ in clean.ending.changes]
    return Recording(
        with_tests([_entry(each) for each in watch.attempts if _worth_keeping(each)], clean.ending),
        clean.trace.stdout,
        clean.trace.seconds,
        time.time(),
        tuple(work_of(clean)),
        _credentials(launcher, watch.attempts),
        options=tuple(flag_of(name) for name in settings.chosen()),
        proxied=launcher.proxied,
        commands=(launcher.agent.command,),
        stdin=clean.ending.stdin.decode(errors="surrogateescape"),
        contained=(*clean.ending.contained, *files[:_MAX_FILES_NAMED]),
    ), clean


def require_success(what: str, finished: Finished) -> None:
    trace, stopped = finished.trace, finished.ending.stopped
    redact = finished.session.redactor.text
    if trace.bug:
        raise Unexplorable(redact(trace.bug))
    if trace.cut_off == "flooded":
        raise Unexplorable(f"{what} printed more than the limit of {MAX_OUTPUT_BYTES >> 20} MiB.")
    if stopped:
        raise Unexplorable(f"{what} was cut off: {stopped}.{_remarks(finished)}")
    if trace.exit_code:
        tail = redact(trace.stderr or trace.stdout).strip().splitlines()[-12:]
        said = "".join(f"\n  {line[:300]}" for line in tail)
        said += _remarks(finished)
        raise Unexplorable(f"{what} exited {trace.exit_code} with no fault injected.{said}")
    if trace.check and not trace.check.right:
        raise Unexplorable(redact(f"{what} is wrong with no fault injected: {trace.check.reason}."))


def require_no_effects(effects: Sequence[str], settings: Settings, sandbox: Sandbox) -> None:
    if effects and not settings.allow_effects:
        raise Unexplorable(uncontained(effects, sandbox))


def require_same_reach(kept: Recording, launcher: Launcher) -> None:
    """A call that was intercepted when it was recorded must not go out for real now."""
    missing = [name for name in kept.proxied or () if name not in launcher.proxied]
    if missing and launcher.sandbox.level != "private":
        raise UsageError(
            f"The recording was made with a proxy at {', '.join(missing)}, without which its "
            "calls could be sent for real. Give --upstream and --route as that search had them."
        )


def _remarks(finished: Finished) -> str:
    return finished.session.redactor.text("".join(f"\n{each}" for each in finished.ending.remarks))


def _worth_keeping(attempt: Attempt) -> bool:
    if attempt.call.kind != "other" or attempt.call.request.method != "GET":
        return True
    return attempt.raw is not None and len(attempt.raw) <= _MAX_HOUSEKEEPING_BYTES


def _entry(attempt: Attempt) -> Entry:
    ended = attempt.started if attempt.ended is None else attempt.ended
    entry = Entry.of(attempt.call, attempt.served, started=attempt.started, ended=ended)
    return entry._replace(coding=attempt.coding, failure=_failure(attempt))


def _failure(attempt: Attempt) -> Failure | None:
    if attempt.broke == "unreachable":
        return "unresolved" if attempt.unresolved else "refused"
    if attempt.broke == "timeout" or (attempt.broke == "closed" and attempt.head is None):
        return "timeout"
    return "dropped" if attempt.broke == "error" else None


def _credentials(launcher: Launcher, attempts: Sequence[Attempt]) -> tuple[str, ...]:
    requests = (attempt.call.request for attempt in attempts)
    carried = {text for each in requests for text in (each.url, *dict(each.headers).values())}
    return tuple(
        name
        for name, value in launcher.agent.environment().items()
        if is_secret_variable(name, value)
        and any(text.endswith(value) or f"={value}&" in text for text in carried)
    )
