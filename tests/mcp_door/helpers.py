import sys
from pathlib import Path

from mcp import StdioServerParameters

HERE = Path(__file__).parent
TELLER = str(HERE / "teller.py")
CLI = [sys.executable, "-m", "agentic_chaos.cli.main"]
GENERATIONS = ["auto", "legacy"]


def teller(log, wrapper_options=None):
    command = [sys.executable, TELLER, str(log)]
    if wrapper_options is not None:
        command = [*CLI, "mcp", *wrapper_options, "--", *command]
    return StdioServerParameters(command=command[0], args=command[1:])


def logged(log):
    return log.read_text().splitlines() if log.exists() else []
