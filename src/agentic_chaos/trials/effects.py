"""Work that the sandbox cannot keep a trial from doing again."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agentic_chaos.trials.runner import Finished

if TYPE_CHECKING:
    from agentic_chaos.process.sandbox.hooked import Sandbox

_MAX_LISTED = 10
_SERVE = (
    "A server that --serve starts is inside the sandbox, so each trial has its own, with the data "
    "as it was before the clean run. Stop the one that is running, and give its command:\n"
    "  --serve 'postgres -D ./data'   or   --serve 'redis-server'"
)


def work_of(finished: Finished) -> list[str]:
    return list(dict.fromkeys([*map(str, finished.ending.effects), *finished.bypassed]))


def uncontained(effects: Sequence[str], sandbox: "Sandbox") -> str:
    lines = ["The agent does work that cannot be replayed, and every trial would do it again:"]
    lines += [f"  {effect}" for effect in effects[:_MAX_LISTED]]
    if len(effects) > _MAX_LISTED:
        lines.append(f"  and {len(effects) - _MAX_LISTED} more")
    if sandbox.advice:
        lines.append(f"The private sandbox contains files, programs and HTTP. {sandbox.advice}")
    if any(effect.startswith("socket ") for effect in effects) and sandbox.level == "private":
        lines.append(_SERVE)
    lines.append("If that work is safe to repeat, add --allow-effects. --reset CMD can undo it.")
    return "\n".join(lines)
