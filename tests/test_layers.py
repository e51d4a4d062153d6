"""Imports and cimports point one way, as docs/architecture.md says."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "cyboost"
KERNELS = PACKAGE / "_kernels"
CYTHON_SOURCES = sorted([*KERNELS.rglob("*.pxd"), *KERNELS.rglob("*.pyx")])

# From the bottom up. A layer may import itself and those before it.
LAYERS = [
    {"_types"},
    {"_kernels"},
    {"_threads"},
    {"_data"},
    {"_model"},
    {"_training"},
    {"_format"},
    {"_estimators"},
    {"_io", "_explain", "plot", "dask"},
    {"_patch"},
    {"__main__"},
]
# What each folder of kernels may cimport, besides itself.
KERNEL_FOLDERS = {
    "common": set(),
    "data": {"common"},
    "gain": {"common"},
    "random": {"common"},
    "gradient": {"common"},
    "inspect": {"common"},
    "predict": {"common"},
    "storage": {"common"},
    "adaboost": {"common", "data", "gain", "random"},
    "tree": {"common", "data", "gain", "random"},
}


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def python_imports(path):
    """The dotted names that a file imports, also inside functions and for type checkers."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def cython_imports(path):
    pattern = r"^\s*(?:from (\S+) c?import |c?import ([\w.]+))"
    return ["".join(found) for found in re.findall(pattern, path.read_text("utf-8"), re.MULTILINE)]


def test_python_layers_import_only_downwards():
    height = {name: at for at, layer in enumerate(LAYERS) for name in layer}
    sources = sorted({*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")} - {PACKAGE / "__init__.py"})
    assert {module_name(path).split(".")[1] for path in sources} == height.keys()
    upward = [
        f"{module_name(path)} imports {name}"
        for path in sources
        for name in python_imports(path)
        if name.startswith("cyboost.")
        # A public name, such as cyboost.load, belongs to the top.
        and height.get(name.split(".")[1], len(LAYERS) - 1)
        > height[module_name(path).split(".")[1]]
    ]
    assert upward == []


@pytest.mark.parametrize("folder", KERNEL_FOLDERS)
def test_kernels_import_only_the_folders_below_them(folder):
    sources = [path for path in CYTHON_SOURCES if KERNELS / folder in path.parents]
    allowed = tuple(f"cyboost._kernels.{name}." for name in {folder, *KERNEL_FOLDERS[folder]})
    assert sources
    forbidden = [
        f"{module_name(path)} imports {name}"
        for path in sources
        for name in cython_imports(path)
        if name.startswith(("cyboost", ".")) and not name.startswith(allowed)
    ]
    assert forbidden == []


def test_every_kernel_is_in_a_known_folder():
    assert {path.relative_to(KERNELS).parts[0] for path in CYTHON_SOURCES} == KERNEL_FOLDERS.keys()


def test_cimports_have_no_cycle():
    graph = {module_name(path): cython_imports(path) for path in CYTHON_SOURCES}
    assert set(TopologicalSorter(graph).static_order()) >= graph.keys()


def test_no_c_type_or_function_is_defined_twice():
    """So a search for a name finds one thing."""
    pattern = r"^cdef (?:(?:struct|enum|class) (\w+)|[^(=\n]*?(\w+)\()"
    homes = defaultdict(list)
    for path in CYTHON_SOURCES:
        for found in re.findall(pattern, path.read_text("utf-8"), re.MULTILINE):
            homes["".join(found)].append(path.name)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


def test_kernels_allocate_only_where_tracemalloc_sees_it():
    """The test for leaks relies on that. The cast must allocate without the GIL, and so cannot."""
    pattern = re.compile(r"\b(malloc|calloc|realloc)\(")
    users = {path.name for path in CYTHON_SOURCES if pattern.search(path.read_text("utf-8"))}
    assert users <= {"float32_cast.pyx"}
