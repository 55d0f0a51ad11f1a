import os
import shutil

import pytest

from tests.support.node import TOOLS, node_project
from tests.support.running import world_in


@pytest.fixture(autouse=True)
def needs_node():
    if not shutil.which("node"):
        pytest.skip("needs Node")


@pytest.fixture
def project(tmp_path):
    """A folder in which real clients, tsx and Express are installed."""
    (tmp_path / "node_modules").symlink_to(node_project("node-tools", TOOLS) / "node_modules")
    return tmp_path


@pytest.fixture
def world(project):
    with world_in(project) as made:
        path = f"{project}/node_modules/.bin{os.pathsep}{os.environ['PATH']}"
        made.environment |= {"PATH": path, "COLUMNS": "300"}
        yield made
