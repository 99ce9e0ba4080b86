"""Finds the code that a name reaches, in ours and the user's files, without running any of it."""

import ast
import importlib.util
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tsh._imports import is_library, origin_of

PACKAGE = Path(__file__).resolve().parent.parent
EVERYTHING = "*"
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class _Module(NamedTuple):
    statements: dict[str, list[ast.stmt]]  # by the name that they define; under "", those that only act
    imports: dict[str, set[tuple[str, str]]]  # a local name's module, and its name there ("" for the module itself)


@dataclass
class Reach:
    """Gathers syntax trees, without comments, docstrings and annotations. Libraries are not entered."""

    sources: Mapping[Path, bytes]  # files that are read from here, and not from the disk
    trees: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # every name that gathered code puts after a dot
    packages: set[str] = field(default_factory=lambda: {"tsh"})  # entered even where they are installed
    libraries: set[str] = field(default_factory=set)  # those that gathered code imports
    _seen: set[tuple[str, str]] = field(default_factory=set)
    _modules: dict[str, _Module | None] = field(default_factory=dict)
    _methods: list[tuple[str, str, ast.FunctionDef]] = field(default_factory=list)

    def add(self, module: str, name: str) -> None:
        if (module, name) in self._seen or not (parsed := self._module(module)):
            return
        self._seen.add((module, name))
        if name == EVERYTHING:
            for each in (*parsed.statements, *parsed.imports):
                self.add(module, each)
        if not _is_ours(module):
            self.add(module, "")  # a user's file may set things up as it is imported
        for statement in parsed.statements.get(name, ()):
            self._add_statement(module, name, statement)
        for origin, original in parsed.imports.get(name, ()):
            # Of a whole module, any part may be used.
            self.add(origin, original or EVERYTHING)
            self.add(f"{origin}.{original}", EVERYTHING)

    def finished(self) -> list[str]:
        while used := [entry for entry in self._methods if entry[2].name in self.attributes]:
            self._methods = [entry for entry in self._methods if entry not in used]
            for module, owner, method in used:
                self._add_statement(module, owner, method)
        return sorted(self.trees)

    def _add_statement(self, module: str, name: str, statement: ast.stmt) -> None:
        parts: list[ast.AST] = [statement]
        if isinstance(statement, ast.ClassDef) and _is_ours(module) and not statement.bases:
            # No library calls these methods, so each counts only if gathered code names it: `export` trains nothing.
            methods = [s for s in statement.body if isinstance(s, ast.FunctionDef) and not s.name.startswith("__")]
            self._methods += [(module, name, method) for method in methods]
            parts = [*statement.decorator_list, *(s for s in statement.body if s not in methods)]
        self.trees.add(f"{name}: {[ast.dump(part) for part in parts]}")
        for node in (node for part in parts for node in ast.walk(part)):
            if isinstance(node, ast.Attribute):
                self.attributes.add(node.attr)
        for used, attribute in (use for part in parts for use in _names_in(part)):
            self._add_use(module, used, attribute)

    def _add_use(self, module: str, name: str, attribute: str | None) -> None:
        """`tsh.generate` reaches that function, and not all of tsh."""
        parsed = self._module(module)
        assert parsed
        origins = [f"{origin}.{original}".strip(".") for origin, original in parsed.imports.get(name, ())]
        if attribute and origins and all(_is_ours(origin) and self._module(origin) for origin in origins):
            for origin in origins:
                self.add(origin, attribute)
                self.add(f"{origin}.{attribute}", EVERYTHING)
        else:
            self.add(module, name)

    def _module(self, name: str) -> _Module | None:
        if name not in self._modules:
            self._modules[name] = self._read(name)
        return self._modules[name]

    def _read(self, name: str) -> _Module | None:
        file = None if name in ("tsh.plots", "tsh.excerpts") else _file_of(name)
        top = name.partition(".")[0]
        if file and is_library(file) and top not in self.packages:
            self.libraries.add(top)
            return None
        if not file:
            return None
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        return _parsed(self.sources.get(file) or file.read_bytes(), package)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "tsh"


def _file_of(module: str) -> Path | None:
    top, *rest = module.split(".")
    loaded = sys.modules.get(top)
    spec = getattr(loaded, "__spec__", None) if loaded or not top.isidentifier() else importlib.util.find_spec(top)
    if not spec:
        return None
    places = [Path(folder, "__init__.py").resolve() for folder in spec.submodule_search_locations or ()]
    places = places or [Path(spec.origin or "").resolve()]
    if rest:
        inside = [place.parent.joinpath(*rest) for place in places if place.stem == "__init__"]
        places = [file for place in inside for file in (place.with_suffix(".py"), place / "__init__.py")]
    return next((place for place in places if place.suffix == ".py" and place.is_file()), None)


def _names_in(node: ast.AST) -> Iterator[tuple[str, str | None]]:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        yield node.value.id, node.attr
    elif isinstance(node, ast.Name):
        yield node.id, None
    else:
        for child in ast.iter_child_nodes(node):
            yield from _names_in(child)


@lru_cache(1024)
def _parsed(source: bytes, package: str) -> _Module:
    tree, module = ast.parse(source), _Module(defaultdict(list), defaultdict(set))
    for node in ast.walk(tree):
        _drop_prose(node)
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.ImportFrom):
                origin = origin_of(node, package)
                local = "" if alias.name == EVERYTHING else alias.asname or alias.name
                module.imports[local].add((origin, alias.name))
            else:
                local = alias.asname or alias.name.partition(".")[0]
                module.imports[local] |= {(alias.name, ""), (alias.name if alias.asname else local, "")}
    for statement in tree.body:
        for name in _defined_by(statement):
            module.statements[name].append(statement)
    return _Module(dict(module.statements), dict(module.imports))


def _drop_prose(node: ast.AST) -> None:
    if isinstance(node, ast.Module | _DEFINITIONS) and ast.get_docstring(node) is not None:
        del node.body[0]
    for part in {"annotation", "returns"} & {*node._fields}:
        setattr(node, part, None)


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, _DEFINITIONS):
        return [statement.name, ""] if statement.decorator_list else [statement.name]  # a decorator may register it
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return []
    if isinstance(statement, ast.If) and "'__main__'" in ast.dump(statement.test):
        return []
    names = [n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    return [*names, ""]
