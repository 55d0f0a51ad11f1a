"""Contract verdicts, as every command prints them."""

from __future__ import annotations

from typing import TYPE_CHECKING, TextIO

from agentic_chaos.cli.output.terminal import write_line
from agentic_chaos.support.text import printable

if TYPE_CHECKING:
    from agentic_chaos.contracts import ContractReport


def print_contracts(verdicts: ContractReport, stream: TextIO) -> None:
    write_line("Chaos Contracts", stream)
    for result in verdicts.results:
        write_line(f"  {printable(' '.join(str(result).splitlines()))}", stream)
    write_line(f"{verdicts.score} contracts passed", stream)
