"""Tells the sandbox which connections carry calls that the engine has let out."""

import os
import sys
from typing import Any

from agentic_chaos.in_agent import standard_loop
from agentic_chaos.in_agent.link.client import Link
from agentic_chaos.intercept.driver import sending


def announce_connections(link: Link) -> None:
    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect" and sending.get():
            token = sending.set(None)  # The link may have to connect too.
            try:
                link.tell("dialling", os.fstat(arguments[0].fileno()).st_ino)
            finally:
                sending.reset(token)

    sys.addaudithook(audit)
    standard_loop.stand_in_for_uvloop()
