"""Import rules between the library's layers, and between the library and the experiments."""

import ast
from importlib.util import resolve_name

import pytest
from cases import ROOT

LIBRARY = "infodirected"
EXPERIMENTS = "infodirected_experiments"
PACKAGE_DIRECTORIES = {LIBRARY: ROOT / "src" / LIBRARY, EXPERIMENTS: ROOT / "experiments"}

# A top-level entry imports only from itself and from earlier layers, so the entries of one layer
# do not import one another.
LAYERS = [
    ["utils"],
    ["jit"],
    ["numerics"],
    ["core"],
    ["information"],
    ["bounds", "graphs"],
    ["beliefs", "policies", "environments"],
    ["problems"],
    ["serialization"],
    ["runners"],
    ["analysis"],
]
LAYER_INDEX = {entry: index for index, layer in enumerate(LAYERS) for entry in layer}


def find_modules(package):
    """Return {dotted name: path} for `package`. An `__init__.py` keeps `__init__` in its name."""
    directory = PACKAGE_DIRECTORIES[package]
    return {
        ".".join([package, *path.relative_to(directory).with_suffix("").parts]): path
        for path in sorted(directory.rglob("*.py"))
    }


def read_imports(module, path):
    """Yield the absolute dotted name of each import in `path`, including those in functions."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)


def find_imports(package, imported_package):
    """Return the (module, imported name) pairs from `package` into `imported_package`."""
    return [
        (module, name)
        for module, path in find_modules(package).items()
        for name in read_imports(module, path)
        if f"{name}.".startswith(f"{imported_package}.")
    ]


def get_entry(name, package):
    """Return the component of the dotted `name` that follows `package`, or "" if there is none."""
    return f"{name}.".removeprefix(f"{package}.").partition(".")[0]


def test_every_top_level_entry_has_layer():
    entries = {get_entry(module, LIBRARY) for module in find_modules(LIBRARY)}
    assert entries - LAYER_INDEX.keys() == {"__init__"}


@pytest.mark.parametrize("entry", LAYER_INDEX)
def test_entry_imports_only_earlier_layers(entry):
    allowed = {entry}.union(*LAYERS[: LAYER_INDEX[entry]])
    violations = [
        f"{module} imports {name}"
        for module, name in find_imports(LIBRARY, LIBRARY)
        if get_entry(module, LIBRARY) == entry and get_entry(name, LIBRARY) not in allowed
    ]
    assert violations == []


def test_studies_do_not_import_one_another():
    studies = f"{EXPERIMENTS}.studies"
    violations = [
        f"{module} imports {name}"
        for module, name in find_imports(EXPERIMENTS, studies)
        if module.startswith(f"{studies}.")
        and get_entry(name, studies) != get_entry(module, studies)
    ]
    assert violations == []


def test_library_does_not_import_experiments():
    assert find_imports(LIBRARY, EXPERIMENTS) == []
