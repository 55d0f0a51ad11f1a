import os
import sys
from pathlib import Path

import pytest

from tests.support.running import world_in


@pytest.fixture
def world(tmp_path):
    with world_in(tmp_path) as made:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        made.environment |= {"PATH": path, "COLUMNS": "300"}
        yield made
