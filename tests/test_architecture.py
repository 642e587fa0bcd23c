"""Rules on the import graph that import-linter cannot check through lazy package interfaces."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAX_MODULES_PER_PACKAGE = 20
MODULE_PATHS = {
    ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__"): path
    for base, package in [(ROOT / "src", "freqseg"), (ROOT, "napari_freqseg")]
    for path in (base / package).rglob("*.py")
}


def read_stub_exports():
    """Return {"package.name": defining module} for every `__init__.pyi`."""
    return {
        f"{package}.{alias.name}": f"{package}.{node.module}"
        for package, path in MODULE_PATHS.items()
        if path.with_suffix(".pyi").exists()
        for node in ast.parse(path.with_suffix(".pyi").read_text(encoding="utf-8")).body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }


def iter_imports(node, include_deferred):
    """Yield the dotted names imported at run time; `include_deferred` includes function bodies."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    elif include_deferred or not isinstance(node, ast.FunctionDef):
        for child in ast.iter_child_nodes(node):
            yield from iter_imports(child, include_deferred)


def build_import_graph(include_deferred):
    """Return {module: imported modules}, with lazy exports resolved to their defining modules."""
    exports = read_stub_exports()

    def resolve_module(name):
        if name in exports:
            return resolve_module(f"{exports[name]}.{name.rpartition('.')[2]}")
        return name if name in MODULE_PATHS or "." not in name else name.rpartition(".")[0]

    return {
        module: {
            resolve_module(name)
            for name in iter_imports(ast.parse(path.read_text(encoding="utf-8")), include_deferred)
        }
        for module, path in MODULE_PATHS.items()
    }


def test_import_graph_has_no_cycle():
    import_order = TopologicalSorter(build_import_graph(include_deferred=True)).static_order()
    assert set(import_order) >= set(MODULE_PATHS)


def test_plugin_does_not_import_torch():
    """Covers every import in the plugin, and the library's module-level imports behind them."""
    graph = build_import_graph(include_deferred=False)
    plugin_graph = {
        module: imports
        for module, imports in build_import_graph(include_deferred=True).items()
        if module.startswith("napari_freqseg")
    }
    # The entry point also dispatches the library's commands, which run without a GUI.
    plugin_graph["napari_freqseg.app.command"].discard("freqseg.cli.application")
    graph |= plugin_graph
    chains = {module: [module] for module in plugin_graph}
    queue = list(chains)
    for module in queue:
        for imported in graph.get(module, set()) - chains.keys():
            chains[imported] = [*chains[module], imported]
            queue.append(imported)
    assert "freqseg.errors" in chains
    assert [chain for module, chain in chains.items() if module.split(".")[0] == "torch"] == []


@pytest.mark.parametrize("package", ["freqseg", "napari_freqseg"])
def test_package_size_is_limited(package):
    module_counts = Counter(
        path.parent.relative_to(ROOT)
        for module, path in MODULE_PATHS.items()
        if module.split(".")[0] == package and path.stem != "__init__"
    )
    directory, module_count = module_counts.most_common(1)[0]
    assert module_count <= MAX_MODULES_PER_PACKAGE, directory
