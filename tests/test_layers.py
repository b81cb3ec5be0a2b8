"""The folders show the architecture, and imports keep to it."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import owencat

ROOT = Path(owencat.__file__).parent
# The step asks the caches for shortcuts and they call its formulas, so those two share a layer.
LAYERS = "version common _jit models cat,_fast assembly diagnostics calibration studies content io"
LAYERS = [*LAYERS.split(), "reports", "api", "server", "cli", "__main__", "__init__"]
LAYER_OF = {name: place for place, names in enumerate(LAYERS) for name in names.split(",")}


def name_of(path):
    return ".".join(("owencat", *path.relative_to(ROOT).with_suffix("").parts))


MODULES = {name_of(path).removesuffix(".__init__"): path for path in ROOT.rglob("*.py")}


def imported(path):
    """The names that a module imports when it runs. Those for type checkers alone are left out."""
    waiting = [ast.parse(path.read_text(encoding="utf-8"))]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            waiting += node.orelse
        else:
            waiting += ast.iter_child_nodes(node)


def own_imports(path):
    return [name for name in imported(path) if name.startswith("owencat.")]


def test_no_module_imports_from_a_layer_above_it():
    upward = [
        (name_of(path), name)
        for path in MODULES.values()
        for name in own_imports(path)
        if LAYER_OF[name.split(".")[1]] > LAYER_OF[name_of(path).split(".")[1]]
    ]
    assert upward == []


def test_no_modules_import_each_other():
    graph = {
        module: {name if name in MODULES else name.rpartition(".")[0] for name in own_imports(path)}
        for module, path in MODULES.items()
    }
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_no_module_imports_anothers_private_names():
    private = [
        (name_of(path), name)
        for path in MODULES.values()
        for name in own_imports(path)
        if name.rpartition(".")[2].startswith("_") and not name.endswith("__")
    ]
    assert private == []


def test_only_one_package_imports_numba():
    users = {
        module.split(".")[1]
        for module, path in MODULES.items()
        if any(name.split(".")[0] in ("numba", "llvmlite") for name in imported(path))
    }
    assert users == {"_jit"}
