"""The same two turns, with no server. Usage: python in_process.py app"""

import sys
from importlib import import_module

from client import converse
from fastapi.testclient import TestClient

with TestClient(import_module(sys.argv[1]).app) as client:
    converse(client)
