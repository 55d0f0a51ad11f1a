"""The command that starts a stdio MCP server: what to call it, and what environment it gets."""

import re
from collections.abc import Mapping, Sequence

BEHIND_A_DOOR = "AGENTIC_CHAOS_MCP_SERVER"
"""Set for a server whose calls a door already counts."""

# Words that say how a server is started, and not which one.
_STARTER = re.compile(
    r"python[\d.]*|py|node|npx|npm|pnpm|dlx|yarn|bunx?|deno|tsx|uvx?|pipx|poetry|java|dotnet|go"
    r"|docker|podman|env|(?:ba|z)?sh|cmd|c|run|exec|tool|fastmcp|mcp"
)
_FLAGS_WITH_A_VALUE = frozenset(
    {"-e", "-v", "-p", "--env", "--mount", "--name", "--directory", "--project", "--from", "--with"}
)
_ENDINGS = re.compile(r"(?:\.(?:py|[cm]?[jt]s|sh|jar|exe|cmd))?(?:(?<=.)(?:@|==|:).*)?$")
_PLAIN_NAME = re.compile(r"[a-z0-9_][a-z0-9._-]{0,63}")


def is_plain_name(name: str) -> bool:
    """Whether `name` can stand as the host of a stdio:// URL."""
    return bool(_PLAIN_NAME.fullmatch(name))


def server_name(command: Sequence[str]) -> str:
    """The script or package, without its folder or version, so the same on every machine."""
    if "--" in command and re.search(r"agentic[-_]chaos\S* mcp ", " ".join(command)):
        command = command[command.index("--") + 1 :]
    for before, word in zip(["", *command], command, strict=False):
        name = _ENDINGS.sub("", re.split(r"[/\\]", word)[-1].lower(), count=1)
        skipped = word.startswith("-") or before in _FLAGS_WITH_A_VALUE
        if not skipped and is_plain_name(name) and not _STARTER.fullmatch(name):
            return name
    return "server"


class ServerNames:
    """The same program with other arguments is another server: "files", then "files-2"."""

    def __init__(self) -> None:
        self._same_named: dict[str, list[object]] = {}

    def of(self, command: Sequence[str], *settings: object) -> str:
        name, server = server_name(command), (command, settings)
        known = self._same_named.setdefault(name, [])
        if server not in known:
            known.append(server)
        return f"{name}-{known.index(server) + 1}" if known.index(server) else name


def server_environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """Without our hooks: what a server does to answer a call is part of that call."""
    kept = {k: v for k, v in inherited.items() if not k.startswith("AGENTIC_CHAOS_")}
    return {**kept, BEHIND_A_DOOR: "1"}
