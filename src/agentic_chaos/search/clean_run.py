"""Records the one real run that a search makes, and refuses an agent that is unsafe to replay."""

from collections.abc import Sequence

from agentic_chaos.chaos.attempt import Attempt
from agentic_chaos.chaos.choosing import RandomDraw
from agentic_chaos.chaos.context import ChaosSession
from agentic_chaos.process.agent import Mode
from agentic_chaos.process.ending import Ending
from agentic_chaos.process.launcher import Launcher
from agentic_chaos.process.wrappers import unhooked_programs
from agentic_chaos.protocols.providers.conversation import ToolCall
from agentic_chaos.recording.file import Entry, Recording
from agentic_chaos.search.bypass import WatchfulEngine
from agentic_chaos.search.settings import Settings, Unexplorable, flag_of
from agentic_chaos.support.errors import UsageError
from agentic_chaos.support.redact import secret_variables
from agentic_chaos.trials.single import NO_CALL_HINT
from agentic_chaos.trials.watch import Watch

# Models and tokenizers are downloaded as housekeeping. Trials fetch these again, if they must.
_MAX_HOUSEKEEPING_BYTES = 8 << 20
_MAX_LISTED = 10


class _Recorder(Watch):
    def __init__(self) -> None:
        super().__init__()
        self.everything: list[Attempt] = []

    def began(self, attempt: Attempt) -> None:
        super().began(attempt)
        self.everything.append(attempt)


def record(launcher: Launcher, settings: Settings) -> tuple[Recording, Ending, list[str]]:
    """The recording, the run's ending, and the traffic that faults cannot reach."""
    run = launcher.prepare(Mode(effects="watch", profile=True))
    recorder = _Recorder()
    engine = WatchfulEngine(
        ChaosSession([]),
        RandomDraw([]),
        settings.classifier(),
        gate=recorder,
        evidence=False,
        clock=run.now,
    )
    bypassing: list[str] = []
    engine.on_bypass = bypassing.append
    run.start(engine)
    ending = run.wait()
    assert ending is not None
    for attempt in recorder.everything:
        attempt.teach(launcher.redactor)
    if engine.bugs:
        raise Unexplorable(f"agentic-chaos itself failed, not your agent: {engine.bugs[0]}")
    require_success("The clean run", ending, settings, launcher)
    if not recorder.attempts:
        raise Unexplorable(f"The clean run made no call that we could see. {NO_CALL_HINT}")
    effects = [describe_effect(*effect[:3]) for effect in ending.effects] + bypassing
    if not launcher.hooked:
        effects += _unrouted_tools(recorder.attempts)
    recording = Recording(
        tuple(_entry(attempt) for attempt in recorder.everything if _worth_keeping(attempt)),
        ending.stdout,
        ending.seconds,
        tuple(dict.fromkeys(effects)),
        _credentials(launcher, recorder.everything),
        options=tuple(flag_of(name) for name in settings.chosen()),
        proxied=launcher.proxied,
    )
    return recording, ending, engine.uncovered


def require_success(what: str, ending: Ending, settings: Settings, launcher: Launcher) -> None:
    if ending.stopped:
        raise Unexplorable(f"{what} was cut off: {ending.stopped}.")
    if ending.exit_code:
        tail = launcher.redactor.text(ending.stderr or ending.stdout).strip().splitlines()[-12:]
        said = "".join(f"\n  {line[:300]}" for line in tail)
        raise Unexplorable(f"{what} exited {ending.exit_code} with no fault injected.{said}")
    ruling = settings.answer_check().rule(ending)
    if ruling and not ruling.right:
        raise Unexplorable(f"{what} is wrong with no fault injected: {ruling.reason}.")


def require_no_effects(effects: Sequence[str], settings: Settings) -> None:
    if effects and not settings.allow_effects:
        listed = "".join(f"\n  {effect}" for effect in effects[:_MAX_LISTED])
        more = f"\n  and {len(effects) - _MAX_LISTED} more" if len(effects) > _MAX_LISTED else ""
        route = "Proxy the tools' services with --route VAR. " if settings.upstream else ""
        raise Unexplorable(
            f"The agent does work that cannot be replayed, and every trial would do it again:"
            f"{listed}{more}\n{route}If that work is safe to repeat, add --allow-effects."
        )


def require_same_reach(kept: Recording, launcher: Launcher) -> None:
    """A call that was intercepted when it was recorded must not go out for real now."""
    if kept.proxied is None:
        return
    was_hooked = "--upstream" not in kept.options
    if was_hooked and not launcher.hooked:
        raise UsageError(
            "The recording was made without --upstream, behind which its writes could be sent "
            "for real. Leave that option out, or explore again with no --recording."
        )
    if missing := [name for name in kept.proxied if name not in launcher.proxied]:
        raise UsageError(
            f"The recording was made with a proxy at {', '.join(missing)}, without which its "
            "calls could be sent for real. Give --upstream and --route as that search had them."
        )


def work_around_python(launcher: Launcher) -> list[str]:
    agent = launcher.agent
    programs = unhooked_programs(agent.command, agent.cwd) if launcher.hooked else []
    return [f"program {name}, which the command runs where no hook sees it" for name in programs]


def describe_effect(kind: str, target: str, where: str) -> str:
    return f"{kind} {target}" + (f" ({where})" if where else "")


def _unrouted_tools(attempts: Sequence[Attempt]) -> list[str]:
    """Behind a proxy, a tool call that led to no traffic did its work where we cannot see."""
    waiting: list[ToolCall] = []
    unrouted: list[ToolCall] = []
    for attempt in attempts:
        call = attempt.call
        if call.kind == "tool":
            del waiting[:1]
        elif call.dialect:
            turns = call.dialect.turns(call.json or {})
            answered = {result.call_id for turn in turns for result in turn.results}
            unrouted += [asked for asked in waiting if asked.id in answered]
            waiting = [asked for asked in waiting if asked.id not in answered]
            waiting += attempt.model_reply.tool_calls if attempt.model_reply else ()
    return [f"tool {each.name}, which did not go through a proxy" for each in unrouted + waiting]


def _worth_keeping(attempt: Attempt) -> bool:
    if attempt.call.kind != "other" or attempt.call.request.method != "GET":
        return True
    return attempt.raw is not None and len(attempt.raw) <= _MAX_HOUSEKEEPING_BYTES


def _entry(attempt: Attempt) -> Entry:
    ended = attempt.started if attempt.ended is None else attempt.ended
    broken = attempt.broke in ("error", "timeout")
    response = None if broken else attempt.served
    return Entry.of(attempt.call, response, started=attempt.started, ended=ended)


def _credentials(launcher: Launcher, attempts: Sequence[Attempt]) -> tuple[str, ...]:
    requests = (attempt.call.request for attempt in attempts)
    carried = {text for each in requests for text in (each.url, *dict(each.headers).values())}
    return tuple(
        name
        for name, value in secret_variables(launcher.agent.environment())
        if any(text.endswith(value) or f"={value}&" in text for text in carried)
    )
