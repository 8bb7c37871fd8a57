"""What has been released stays, as public_interface.txt lists it.

After adding a name or an option, `python -m tests.test_public_interface` writes that file again.
"""

import ast
import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import metacost_nb as mc
from metacost_nb import testing
from metacost_nb.cli.arguments import parsers

ROOT = Path(__file__).parent.parent
PINNED = ROOT / "tests" / "public_interface.txt"
TABLE = mc.read_table(ROOT / "datasets" / "iris.csv")[0]
# Classes that have no public name, but that a program is handed.
RETURNED = {"read_table()[0]": type(TABLE), "read_table()[0][row]": type(TABLE[0])}
# Members that the package's own folders share. The manual names none, so they may change.
INTERNAL = {
    "abridged",
    "class_factors",
    "encode",
    "heading",
    "predictor",
    "profile",
    "schema",
    "training",
    "used_features",
}


def described(name, value):
    """One line for each thing that a program could rely on."""
    yield name
    if inspect.isclass(value):
        fields = [field for kind in value.__mro__ for field in inspect.get_annotations(kind)]
        members = {*fields, *dir(value)} - set(dir(tuple)) - INTERNAL
        yield from (f"{name}.{member}" for member in sorted(members) if member[0] != "_")
        return
    for at, parameter in enumerate(inspect.signature(value).parameters.values()):
        place = f"{at}: " if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{name}({place}{parameter.name}{default})"


def interface():
    for name, kind in RETURNED.items():
        yield from described(name, kind)
        for method in ("__array__", "__getitem__", "__iter__", "__len__"):
            yield from [f"{name}.{method}"] * hasattr(kind, method)
    for name in mc.__all__:
        yield from described(name, getattr(mc, name))
    for name in testing.__all__:
        yield from described(f"testing.{name}", getattr(testing, name))
    for command, parser in parsers()[1].items():
        for action in parser._actions:
            yield from (f"$ {command} {flag}" for flag in action.option_strings or [action.dest])


def test_the_interface_is_as_pinned():
    pinned = PINNED.read_text(encoding="utf-8").splitlines()
    assert sorted(interface()) == sorted(pinned)


def leaked(module):
    """Names that look public and are not promised. Python itself binds a package's modules."""
    inner = {found.name for found in pkgutil.iter_modules(module.__path__)}
    return {name for name in vars(module) if name[0] != "_"} - inner - set(module.__all__)


def test_nothing_else_is_public(monkeypatch):
    for module in mc, testing:
        assert leaked(module) == set()
        monkeypatch.setattr(module, "helper", len, raising=False)
        assert leaked(module) == {"helper"}
    assert not hasattr(mc, "fit_forest")


def test_type_checkers_see_the_names_that_programs_get():
    tree = ast.parse(Path(mc.__file__).read_text(encoding="utf-8"))
    (for_type_checkers,) = [node.body for node in tree.body if isinstance(node, ast.If)]
    seen = {
        alias.name: getattr(import_module(statement.module), alias.name)
        for statement in for_type_checkers
        for alias in statement.names
    }
    assert seen == {name: getattr(mc, name) for name in mc.__all__}


def test_the_reference_lists_every_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in mc.__all__ if f"`{name}`" not in reference] == []


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in interface()), encoding="utf-8")
