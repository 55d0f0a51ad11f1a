"""Contract verdicts, as every command prints them."""

from __future__ import annotations

from typing import TYPE_CHECKING, TextIO

from agentic_chaos.text import printable

if TYPE_CHECKING:
    from agentic_chaos.contracts import ContractReport


def print_contracts(verdicts: ContractReport, stream: TextIO) -> None:
    print("Chaos Contracts", file=stream)
    for result in verdicts.results:
        print(f"  {printable(' '.join(str(result).splitlines()))}", file=stream)
    print(f"{verdicts.score} contracts passed", file=stream)
