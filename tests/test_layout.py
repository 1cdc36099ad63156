import ast
from pathlib import Path

import pytest

LAYERS = ["datamodules", "lightning_modules", "callbacks", "pipelines"]
ROOT = Path(__file__).parents[1]


def imported_by(folder):
    nodes = [node for file in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {name.split(".")[0] for name in names}


@pytest.mark.parametrize("position", range(3))
def test_imports_run_one_way(position):
    assert imported_by(LAYERS[position]).isdisjoint(LAYERS[position + 1 :])


def test_networks_know_nothing_of_lightning():
    assert "pytorch_lightning" not in imported_by("lightning_modules/networks")
