"""Imports point one way."""

import ast
from pathlib import Path

import owencat

ROOT = Path(owencat.__file__).parent
LAYERS = "version common kernels cat _fast assembly diagnostics calibration studies content io"
LAYERS = [*LAYERS.split(), "reports", "api", "server", "cli", "__main__", "__init__"]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("owencat"):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_module_imports_from_a_layer_above_it():
    upward = [
        (path.name, name)
        for path in ROOT.rglob("*.py")
        for name in imported(path)
        if LAYERS.index(name.split(".")[1])
        > LAYERS.index(path.relative_to(ROOT).parts[0].removesuffix(".py"))
    ]
    assert upward == []


def test_no_module_imports_anothers_private_names():
    private = [
        (path.name, name)
        for path in ROOT.rglob("*.py")
        for name in imported(path)
        if "._" in name and not name.endswith("__")
    ]
    assert private == []
