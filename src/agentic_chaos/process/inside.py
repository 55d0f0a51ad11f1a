"""What listens inside one run. A call to it is the agent's own business."""

import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from agentic_chaos.protocols.classify import Classifier
from agentic_chaos.protocols.http import Request

Address = tuple[str, int]

_PORTS = {"http": 80, "https": 443}
_EVERYWHERE = ("0.0.0.0", "::")


class Inside:
    def __init__(self) -> None:
        self.changed = threading.Event()
        self.reached = False
        """Whether anything has connected to it."""
        self.has_services = False
        self._hosts: dict[int, set[str]] = {}

    def add(self, address: Address) -> None:
        self._hosts.setdefault(address[1], set()).add(address[0])
        self.changed.set()

    def forget(self, addresses: Iterable[Address | str]) -> None:
        for address in addresses:
            if isinstance(address, tuple):
                self._hosts.pop(address[1], None)

    def holds(self, host: str, port: int) -> bool:
        bound = self._hosts.get(port, set()).copy()
        return bool(bound) and any(
            each in bound or (_is_this_machine(each) and not bound.isdisjoint(_EVERYWHERE))
            for each in _addresses(host)
        )

    def serves(self, request: Request) -> bool:
        try:
            url = urlsplit(request.url)
            held = self.holds(url.hostname or "", url.port or _PORTS[url.scheme])
        except (ValueError, KeyError):
            return False
        # A model that the command hosts for itself, as `mock.serve` does, stands for a real one.
        return held and (self.has_services or Classifier().classify(request).kind != "model")


def _addresses(host: str) -> set[str]:
    try:
        return {str(each[4][0]) for each in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return set()


def _is_this_machine(host: str) -> bool:
    family = socket.AF_INET6 if ip_address(host).version == 6 else socket.AF_INET
    with suppress(OSError), socket.socket(family) as probe:
        probe.bind((host, 0))
        return True
    return False
