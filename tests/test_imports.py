"""Imports point one way, and the paper's method can be read without the adapters around it."""

import ast
import re
from graphlib import TopologicalSorter

import pytest

from tests.project import ROOT

# Each may import only from those before it. The package's own modules, such as `_files`, come first.
METHOD = ["data", "haystack", "answers", "tasks", "benchmark", "models", "models.segmenter", "models.language"]
ORDER = ["data", "data.own", *METHOD[1:5], "benchmark.authors", "cache", *METHOD[5:], "load", "models.chat"]
ORDER += ["analysis", "tables", "plots", "excerpts", "printing", "reply", "run", "make", ""]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("tsh/**/*.py")
}


def imported_by(module):
    """Wherever the import stands, and also where a text names code to load, as in "tsh.models.trainer:fit"."""
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            parts = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {part if part in MODULES else node.module for part in parts}
        elif isinstance(node, ast.Constant):
            names |= {*re.findall(r"^(tsh[\w.]+):\w+$", str(node.value))}
    return names & MODULES.keys()


def folder_of(module):
    inside = module.removeprefix("tsh").removeprefix(".")
    if inside.startswith("_"):
        return "_"
    return max((folder for folder in ORDER if f"{inside}.".startswith(f"{folder}.")), key=len)


@pytest.mark.parametrize("module", MODULES)
def test_imports_point_one_way(module):
    rank, own = ["_", *ORDER].index, folder_of(module)
    used = {folder_of(name) for name in imported_by(module)}
    assert max(map(rank, used), default=0) <= rank(own)
    assert own not in METHOD or used <= {"_", *METHOD}


def test_no_modules_import_each_other():
    # A config names the code that trains it, which is how `import tsh` does without torch.
    graph = {module: imported_by(module) for module in MODULES if not module.endswith(".config")}
    assert {*TopologicalSorter(graph).static_order()} >= graph.keys()  # a cycle raises, and is named
