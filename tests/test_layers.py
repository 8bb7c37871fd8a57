"""The shape of the package: what may import what."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import metacost_nb

PACKAGE = Path(metacost_nb.__file__).parent
LAYERS = [
    {"common"},
    {"runtime"},
    {"table"},
    {"costs"},
    {"model"},
    {"rules"},
    {"c45", "lvq", "search", "judgements"},
    {"learners"},
    {"metacost"},
    {"ensemble", "distilling"},
    {"files", "export", "report", "estimator"},
    {"experiments"},
    {"__init__", "__main__", "cli", "plotting", "precompiling", "testing"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}
LATE = {
    ("hypothesis", "testing"),
    ("matplotlib", "plotting"),
    ("matplotlib", "cli"),
    ("numba", "runtime"),
    ("pandas", "learners"),
    ("pyarrow", "files"),
    ("python_calamine", "files"),
    ("sklearn", "estimator"),
}


def imports():
    """Each import, those inside functions too, with the part of the package that makes it."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield part, node.module.split(".")


def test_imports_point_only_downward():
    inner = {(part, [*name, "__init__"][1]) for part, name in imports() if name[0] == PACKAGE.name}
    assert len(inner) > 10
    assert {(part, used) for part, used in inner if HEIGHT[used] > HEIGHT[part]} == set()


def import_order(package):
    """The modules, each after those that it imports: in functions and for type checkers too."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                graph[module] |= {node.module, *(f"{node.module}.{it.name}" for it in node.names)}
    return [module for module in TopologicalSorter(graph).static_order() if module in paths]


def test_there_are_no_import_circles(tmp_path):
    assert len(import_order(PACKAGE)) > 100
    (tmp_path / "one.py").write_text(f"from {tmp_path.name} import two")
    (tmp_path / "two.py").write_text(f"def late():\n    from {tmp_path.name}.one import name")
    with pytest.raises(CycleError):
        import_order(tmp_path)


def test_numpy_and_numba_are_the_only_dependencies():
    allowed = {"numpy", PACKAGE.name, *sys.stdlib_module_names} - {"pickle"}
    outside = {(name[0], part) for part, name in imports() if name[0] not in allowed}
    assert outside == LATE


@pytest.mark.compiled
def test_no_public_name_imports_numba():
    code = (
        "import sys, metacost_nb as mc; [getattr(mc, name) for name in mc.__all__];"
        "print(sorted({'numba', 'hypothesis', 'matplotlib', 'pandas'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, cwd=PACKAGE.parent)
    assert result.stdout.decode().strip() == "[]", result.stderr.decode()
