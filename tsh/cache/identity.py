"""A digest of values and of all the code that they reach: the part of a key that no one lists by hand."""

import copyreg
import dis
import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property, lru_cache
from inspect import ismemberdescriptor
from pathlib import Path
from pickle import PicklingError
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from tsh._errors import InputError
from tsh._files import digest, file_digest
from tsh._imports import forget_edited_modules, import_named, is_library, module_of
from tsh.benchmark.store import Benchmark
from tsh.cache.libraries import versions_behind
from tsh.cache.reads import note_named
from tsh.cache.sources import EVERYTHING, PACKAGE, Reach
from tsh.data.cohort import Cohort

_AS_LOADED = {file: file.read_bytes() for file in PACKAGE.rglob("*.py")}
_INCIDENTAL = {"__dataclass_fields__", "__dataclass_params__", "__slotnames__"}
_INCIDENTAL |= {"__dict__", "__doc__", "__module__", "__weakref__", "__annotations__", "__firstlineno__", "_abc_impl"}
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...))


@dataclass(frozen=True)
class Named:
    """Code as `module:name`, which is read from its file. An object is read as it is in this process."""

    name: str


_CODE = Named | type | FunctionType | ModuleType


def identity(*values: Any) -> str:
    """Changes with these values' content, the code that they use and its libraries. Prose and plots do not count."""
    found = _identity(values, _AS_LOADED)
    if any(not f.exists() or f.read_bytes() != text for f, text in _AS_LOADED.items()) and found != _identity(
        values, {}
    ):
        raise InputError("tsh was edited after this process loaded it. Restart the kernel, or run make again.")
    return found


def weights_of(name: str) -> str:
    """Stands for a pretrained model: the content of its folder, or the commit that its Hub id names now."""
    if (folder := Path(name).expanduser()).is_dir():
        return content_of(folder)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except (OSError, ValueError):
        return "out of reach"  # so it cannot be loaded either, and the loader says why


def _identity(values: tuple, sources: Mapping[Path, bytes]) -> str:
    reach = Reach(sources)
    described, trees = _Describer(reach).describe(values), reach.finished()
    return digest(described, trees, versions_behind(reach.libraries))


class _Describer:
    def __init__(self, reach: Reach) -> None:
        self.reach = reach
        self.open: list[int] = []  # the objects being described, which may refer to themselves

    def describe(self, value: Any) -> Any:
        if type(value) is str or isinstance(value, Path):
            note_named(value)
        if type(value) in _PLAIN or isinstance(value, Path):
            return repr(value)
        if id(value) in self.open:
            return "itself"
        self.open.append(id(value))
        described = self._code(value) if isinstance(value, _CODE) else self._data(value)
        self.open.pop()
        return described

    def _data(self, value: Any) -> Any:
        if isinstance(value, Cohort):
            return [value.hash, value.fold, self.describe(Cohort)]
        if isinstance(value, Benchmark):
            return [_samples_of(value), self.describe([type(value), value.cohort, value.own_tasks])]
        if type(value) in (set, frozenset):
            return [type(value).__name__, sorted(map(digest, map(self.describe, value)))]
        if type(value) in (list, tuple, dict):
            return [type(value).__name__, *map(self.describe, value.items() if isinstance(value, dict) else value)]
        return self.describe(_parts_of(value))

    def _code(self, code: Any) -> Any:
        if isinstance(code, Named):
            module, _, name = code.name.rpartition(":")
            module = module if module.startswith("tsh.") else module_of(code.name).__name__
            self.reach.packages.add(module.partition(".")[0])
            self.reach.add(module, name)
            # A user's module may also have loaded data as it was imported.
            return name if module.startswith("tsh.") else self.describe(import_named(code.name))
        if isinstance(code, ModuleType):
            self.reach.add(code.__name__, EVERYTHING)
            return code.__name__
        module, name = str(code.__module__), code.__qualname__
        if module.partition(".")[0] == "tsh":
            self.reach.add(module, name.partition(".")[0])
            return [name, self.describe(_enclosed(code))]
        if _from_library(module):
            self.reach.libraries.add(module.partition(".")[0])
            return [module, name, self.describe([vars(code).get("__wrapped__"), _enclosed(code)])]
        if isinstance(code, type):
            own = {k: v for k, v in vars(code).items() if k not in _INCIDENTAL and not ismemberdescriptor(v)}
            return self.describe([code.__bases__, own])
        return self._function(code)

    def _function(self, function: FunctionType) -> Any:
        steps = list(_instructions(function.__code__))
        names = {argument for _, argument in steps if isinstance(argument, str)}
        self.reach.attributes |= names
        used = {}
        for operation, name in steps:
            if operation == "IMPORT_NAME":
                forget_edited_modules()  # the key is of the file, so the call must not use an older copy
                self.reach.add(name, EVERYTHING)
            elif operation in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
                used[name] = function.__globals__[name]
        for name, value in used.items():
            if isinstance(value, ModuleType):
                used[name] = list(_members(value, names, ()))
        return self.describe([steps, used, _enclosed(function), function.__defaults__, function.__kwdefaults__])


def _parts_of(value: Any) -> Any:
    """What stands for an object that is neither code nor a plain container."""
    if type(value).__module__.startswith("tsh.") and hasattr(type(value), "identity"):
        return value.identity
    if type(value).__module__.startswith("tsh.") and is_dataclass(value):  # without what it has cached
        return [type(value), {field.name: getattr(value, field.name) for field in fields(value)}]
    if isinstance(value, BaseModel):  # whichever of its fields were given
        return [type(value), dict(value), value.__pydantic_private__]
    if isinstance(value, pd.DataFrame):  # whose inner layout depends on how it was made
        return [type(value), value.columns, value.index, [column.array for _, column in value.items()]]
    if isinstance(value, np.ndarray) and not value.dtype.hasobject and not np.ma.isMaskedArray(value):
        return [np.ndarray, str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()]
    if hasattr(value, "untyped_storage"):  # a tensor, which would be pickled with its address
        wide = value.detach().cpu()
        return [type(value), str(value.dtype), (wide.double() if wide.is_floating_point() else wide).numpy()]
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    return [value.__wrapped__] if hasattr(value, "cache_info") else _recipe_of(value)


def _recipe_of(value: Any) -> list[Any]:
    """All that `copy.deepcopy` would need to make it again."""
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)
    except (TypeError, PicklingError) as error:
        raise InputError(
            f"Work that uses a {type(value).__name__} cannot be stored, as its content cannot be read ({error}). "
            "Pass what it is made from, and make it inside the function."
        ) from None
    if isinstance(recipe, str):  # it is known by its name, as a built-in function is
        return [sys.modules.get(getattr(value, "__module__", None) or ""), recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def content_of(path: Path) -> str:
    """Of a file, or of all the files in a folder."""
    files = (file for file in (path, *path.rglob("*")) if file.is_file())
    return digest({str(file.relative_to(path)): file_digest(file) for file in files})


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """With values in place of indices, so that a docstring or a moved line changes nothing."""
    yield "arguments", code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)
        else:
            yield step.opname, step.argval


def _members(module: ModuleType, names: set[str], within: tuple) -> Iterator[Any]:
    """Those that a function may use."""
    if module in within or (_from_library(module.__name__) and module.__name__.partition(".")[0] != "tsh"):
        yield module.__name__ if module in within else module
        return
    for member in (vars(module)[name] for name in sorted(names & vars(module).keys())):
        yield from _members(member, names, (*within, module)) if isinstance(member, ModuleType) else [member]


def _enclosed(function: Any) -> list[Any]:
    values = []
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # not yet assigned
            values.append(cell.cell_contents)
    return values


def _from_library(module: str) -> bool:
    top = module.partition(".")[0]
    file = getattr(sys.modules.get(top), "__file__", None)
    return top != "__main__" and (is_library(file) if file else top in sys.stdlib_module_names)


@lru_cache(8)
def _samples_of(bench: Benchmark) -> str:
    return digest(bench.fingerprint(bench.table.id), {k: v for k, v in bench.settings.items() if k != "folder"})
