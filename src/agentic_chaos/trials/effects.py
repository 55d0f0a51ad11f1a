"""Work that the sandbox cannot keep a trial from doing again."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agentic_chaos.trials.runner import Finished

if TYPE_CHECKING:
    from agentic_chaos.process.sandbox.hooked import Sandbox

_MAX_LISTED = 10


def work_of(finished: Finished) -> list[str]:
    return list(dict.fromkeys([*map(str, finished.ending.effects), *finished.bypassed]))


def uncontained(effects: Sequence[str], sandbox: "Sandbox") -> str:
    lines = ["The agent does work that cannot be replayed, and every trial would do it again:"]
    lines += [f"  {effect}" for effect in effects[:_MAX_LISTED]]
    if len(effects) > _MAX_LISTED:
        lines.append(f"  and {len(effects) - _MAX_LISTED} more")
    if sandbox.advice:
        lines.append(f"The private sandbox contains files, programs and HTTP. {sandbox.advice}")
    lines.append("If that work is safe to repeat, add --allow-effects. --reset CMD can undo it.")
    return "\n".join(lines)
