"""The options that several commands share, each defined once.

A group is a NamedTuple. A command decorated with `@grouped` takes groups as parameters, and Typer
sees their fields.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from agentic_chaos.support.errors import UsageError

if TYPE_CHECKING:
    from agentic_chaos.chaos.fault_plan import FaultPlan
    from agentic_chaos.safety import CircuitBreaker


def option(panel: str, help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel)


# Lets COMMAND keep its own flags even when the `--` is left out.
TAKES_COMMAND = {"allow_interspersed_args": False}

Command = Annotated[
    list[str] | None, typer.Argument(help="The program to run.", metavar="-- COMMAND")
]
Inject = Annotated[str | None, option("Faults", "Faults to draw from.", "A,B")]
Profile = Annotated[str | None, option("Faults", "A profile of the profile file.", "NAME")]
ProfileFile = Annotated[Path, option("Faults", "The file that holds profiles.", "FILE")]
DryRun = Annotated[bool, option("Safety", "Plan faults, but inject none.", None, "--dry-run")]
FailOn = Annotated[
    str, option("Judging", "The severity that fails: high, medium or low.", "SEVERITY")
]
Jobs = Annotated[int | None, option("Search", "Trials at once. Default: all cores.", "N")]
CLUSTER_HELP = "Run the trials on this Dask scheduler's workers."
AllowEffects = Annotated[
    bool, option("Safety", "Let out what the sandbox cannot contain.", None, "--allow-effects")
]
Reset = Annotated[str | None, option("Safety", "Run before each trial, one at a time.", "CMD")]
Save = Annotated[Path | None, option("Output", "Save the report as JSON.", "FILE")]
Html = Annotated[Path | None, option("Output", "Write the report as one HTML page.", "FILE")]


class FaultOptions(NamedTuple):
    inject: Inject = None
    profile: Profile = None
    at: Annotated[
        str | None, option("Faults", "Hit these calls, such as 2:rate_limit.", "SCHEDULE")
    ] = None
    probability: Annotated[
        float | None, option("Faults", "Chance that a call is hit: 1 with --inject, else 0.3.", "P")
    ] = None
    seed: Annotated[int | None, option("Faults", "Repeats the same draws.", "N")] = None
    profile_file: ProfileFile = Path("chaos.toml")

    def plan(self, limits: "BreakerOptions", dry_run: bool) -> "FaultPlan":
        from agentic_chaos.chaos.fault_plan import FaultPlan

        plan = FaultPlan.of(**self._asdict())
        return plan._replace(breaker=limits.wire_breaker(), dry_run=dry_run)


class ScopeOptions(NamedTuple):
    target: Annotated[list[str] | None, option("Traffic", "Only these URLs count.", "GLOB")] = None
    ignore: Annotated[
        list[str] | None, option("Traffic", "These URLs are never counted or hit.", "GLOB")
    ] = None
    read_only: Annotated[
        list[str] | None, option("Traffic", "Calls to these URLs change nothing.", "GLOB")
    ] = None
    write: Annotated[
        list[str] | None, option("Traffic", "Calls to these URLs act, even by GET.", "GLOB")
    ] = None
    idempotency_key: Annotated[
        list[str] | None, option("Traffic", "This header or field is an idempotency key.", "NAME")
    ] = None
    allow_writes: Annotated[
        list[str] | None,
        option("Safety", "Writes to matching URLs are safe to send freely.", "GLOB"),
    ] = None


class RoutingOptions(NamedTuple):
    serve: Annotated[
        list[str] | None,
        option("Traffic", "Start this service first. The command is its client.", "CMD"),
    ] = None
    resume: Annotated[
        str | None, option("Faults", "What you would run after a crash. Adds kill faults.", "CMD")
    ] = None
    upstream: Annotated[
        list[str] | None,
        option("Traffic", "For any language: reach this provider through a proxy.", "URL"),
    ] = None
    route: Annotated[
        list[str] | None,
        option("Traffic", "This variable holds a tool's base URL: proxy that too.", "VAR"),
    ] = None


class CheckOptions(NamedTuple):
    expect: Annotated[
        str | None, option("Judging", "The answer is right if stdout matches.", "REGEX")
    ] = None
    check: Annotated[
        str | None, option("Judging", "Gets stdout, and exits 0 if the answer is right.", "CMD")
    ] = None
    gave_up: Annotated[
        str | None, option("Judging", "Printing this is stopping on purpose.", "REGEX")
    ] = None


class BreakerOptions(NamedTuple):
    max_cost_usd: Annotated[float | None, option("Safety", "Abort at this cost.", "USD")] = None
    max_failure_rate: Annotated[
        float | None, option("Safety", "Abort above this share of failed calls.", "RATE")
    ] = None
    failure_window: Annotated[int, option("Safety", "Calls that the rate covers.", "N")] = 20
    min_calls: Annotated[int, option("Safety", "Calls before the rate applies.", "N")] = 1
    max_duration_seconds: Annotated[
        float | None, option("Safety", "Abort after this long.", "SECONDS")
    ] = None
    max_injections: Annotated[
        int | None, option("Safety", "Abort beyond this many faults.", "N")
    ] = None

    def breaker(self) -> "CircuitBreaker":
        from agentic_chaos.safety import CircuitBreaker

        limits = self._asdict()
        limits["window_size"] = limits.pop("failure_window")
        return CircuitBreaker(**limits)

    def wire_breaker(self) -> "CircuitBreaker":
        """For a command that has only replies' usage to tell the cost by."""
        if self.max_cost_usd is not None and find_spec("genai_prices") is None:
            raise UsageError("--max-cost-usd needs the prices extra, or it could never trip.")
        return self.breaker()


class ContractOptions(NamedTuple):
    contract: Annotated[
        list[str] | None, option("Judging", "A contract to meet, such as max_retries:3.", "SPEC")
    ] = None
    baseline: Annotated[
        Path | None, option("Judging", "A saved report that contracts compare with.", "FILE")
    ] = None
    save_contracts: Annotated[
        Path | None, option("Output", "Save the contracts' results as JSON.", "FILE")
    ] = None


def keywords(*groups: NamedTuple) -> dict[str, Any]:
    return {name: value for group in groups for name, value in group._asdict().items()}


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Present each NamedTuple parameter of `command` to Typer as the options that it holds."""
    own = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if hasattr(p.annotation, "_fields")}
    flat = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [own[name]]
        )
    ]

    @wraps(command)
    def regrouping(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(*(given.pop(field) for field in group._fields))
        command(**given)

    regrouping.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    regrouping.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return regrouping
