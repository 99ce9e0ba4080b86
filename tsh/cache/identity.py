"""A digest of values and of all the code that they reach: the part of a key that no one lists by hand."""

import dis
import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from tsh._errors import InputError
from tsh._files import digest
from tsh._imports import forget_edited_modules, is_library, module_of
from tsh.benchmark.store import Benchmark
from tsh.cache.sources import EVERYTHING, PACKAGE, Reach
from tsh.data.cohort import Cohort

_AS_LOADED = {file: file.read_bytes() for file in PACKAGE.rglob("*.py")}
_INCIDENTAL = {"__dict__", "__doc__", "__module__", "__weakref__", "__annotations__", "__firstlineno__", "_abc_impl"}


@dataclass(frozen=True)
class Named:
    """Code as `module:name`, which is read from its file. An object is read as it is in this process."""

    name: str


def identity(*values: Any) -> str:
    """Changes with these values, and with any function that they use. Comments, docstrings and plots do not count."""
    found = _identity(values, _AS_LOADED)
    if any(not f.exists() or f.read_bytes() != text for f, text in _AS_LOADED.items()) and found != _identity(
        values, {}
    ):
        raise InputError("tsh was edited after this process loaded it. Restart the kernel, or run make again.")
    return found


def _identity(values: tuple, sources: Mapping[Path, bytes]) -> str:
    reach = Reach(sources)
    return digest(_Describer(reach).describe(values), reach.finished())


class _Describer:
    def __init__(self, reach: Reach) -> None:
        self.reach = reach
        self.open: list[int] = []  # the objects being described, which may refer to themselves

    def describe(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bytes | int | float | complex | Path | range):
            return repr(value)
        if id(value) in self.open:
            return "itself"
        self.open.append(id(value))
        described = self._code(value) if isinstance(value, Named | type | FunctionType) else self._data(value)
        self.open.pop()
        return described

    def _data(self, value: Any) -> Any:
        if isinstance(value, Cohort):
            return [value.hash, value.fold, self.describe(Cohort)]
        if isinstance(value, Benchmark):
            return [_samples_of(value), self.describe([type(value), value.cohort, value.own_tasks])]
        if isinstance(value, pd.DataFrame | pd.Series):
            return digest(value.to_json(double_precision=15, orient="split"))
        if hasattr(type(value), "__array__"):
            array = np.asarray(value.detach().cpu().double() if hasattr(value, "detach") else value)
            return [array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
        if isinstance(value, set | frozenset):
            return sorted(map(digest, map(self.describe, value)))
        if isinstance(value, Mapping):
            return self.describe(list(value.items()))
        if isinstance(value, list | tuple | BaseModel):
            return [self.describe(item) for item in value]
        return self.describe(_parts_of(value))

    def _code(self, code: Any) -> Any:
        if isinstance(code, Named):
            module, _, name = code.name.rpartition(":")
            module = module if module.startswith("tsh.") else module_of(code.name).__name__
            self.reach.packages.add(module.partition(".")[0])
            self.reach.add(module, name)
            return name
        module, name = str(code.__module__), code.__qualname__
        if module.partition(".")[0] == "tsh":
            self.reach.add(module, name.partition(".")[0])
            return [name, self.describe(_enclosed(code))]
        if _from_library(module):
            return [module, name, self.describe(vars(code).get("__wrapped__"))]
        if isinstance(code, type):
            return self.describe([code.__bases__, {k: v for k, v in vars(code).items() if k not in _INCIDENTAL}])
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
    """What stands for an object that is neither code nor a container."""
    if hasattr(type(value), "identity"):
        return value.identity
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    if isinstance(value, ModuleType):
        return value.__name__
    if is_dataclass(value):
        return [type(value), {field.name: getattr(value, field.name) for field in fields(value)}]
    if hasattr(value, "state_dict"):
        return [type(value), value.state_dict()]
    if hasattr(value, "__wrapped__"):
        return value.__wrapped__
    if not _from_library(type(value).__module__):
        return [type(value), getattr(value, "__dict__", None)]
    return [type(value), repr(value).partition(" at 0x")[0]]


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
        yield module.__name__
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
