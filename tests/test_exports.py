"""Lazy packages export at run time exactly what they show to type checkers."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["", ".agents", ".chaos", ".chaos.faults", ".contracts", ".drift"])
def test_every_typed_name_is_exported(name):
    package = import_module(f"agentic_chaos{name}")
    tree = ast.parse(Path(package.__file__).read_text())
    (typed,) = (node.body for node in tree.body if isinstance(node, ast.If))
    homes = {alias.name: line.module for line in typed for alias in line.names}
    starred = {}
    exec(f"from {package.__name__} import *", {}, starred)
    assert starred == {name: getattr(import_module(home), name) for name, home in homes.items()}
    assert set(homes) <= set(dir(package))


def test_importing_the_package_loads_nothing_else():
    code = "import sys; had = {*sys.modules}; import agentic_chaos; print(*{*sys.modules} - had)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.removeprefix("agentic_chaos") for name in loaded} == {
        "",
        ".support",
        ".support.lazy",
        ".support.single_copy",
        ".support.version",
    }
