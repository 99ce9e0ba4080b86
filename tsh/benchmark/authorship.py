"""Tells models apart, so that one is never given another's saved outputs.

A model is its code, its weights, and the numbers and texts that it holds. What it changes as it works does not count,
or it could not resume: that is any name that its code assigns, any list or set, and a dict's values but its texts.
"""

import dis
import sys
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import partial
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from zlib import crc32

import numpy as np

from tsh._files import digest
from tsh._imports import is_library

_DEPTH = 6


def author_of(model: Any) -> str:
    described = _described(model, _DEPTH)
    return f"{described[0]}-{digest(described)[:8]}"


def _described(value: Any, depth: int) -> list[Any]:
    if isinstance(value, str | bytes | Number | Path | None):
        return [repr(value)]
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return [crc32(value.tobytes())]
    if type(value).__module__.startswith("tsh.") and hasattr(value, "model"):  # it only wraps that
        return _described(value.model, depth)
    name = getattr(value, "__name__", type(value).__name__)
    return [name, *(_described(part, depth - 1) for part in (_parts_of(value) if depth else ()))]


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, type | ModuleType):
        return []
    if isinstance(value, FunctionType):
        return _of_function(value)
    if isinstance(value, MethodType):
        return _of_object(value.__self__, value.__func__)
    if isinstance(value, partial):
        return [value.func, *value.args, *sorted(value.keywords.items())]
    if isinstance(value, tuple | dict):
        return [*value] if isinstance(value, tuple) else [part for part in value.values() if isinstance(part, str)]
    if _is_network(value):
        return [weight.detach().cpu().float().numpy() for weight in value.parameters() if weight.numel()]
    if is_dataclass(value) and type(value).__module__.startswith("tsh."):
        parts = (getattr(value, field.name) for field in fields(value) if field.repr)
        return [repr(part) if isinstance(part, dict) else part for part in parts]
    return _of_object(value, type(value).__call__)


def _of_object(value: Any, method: Any) -> list[Any]:
    changed = _assigned(method.__code__) if isinstance(method, FunctionType) else set()
    held = [part for name, part in getattr(value, "__dict__", {}).items() if name not in changed]
    if is_library(getattr(sys.modules.get(type(value).__module__), "__file__", "")):
        # A client builds its parts as it is used.
        held = [part for part in held if isinstance(part, str | Number | np.ndarray) or _is_network(part)]
    return [method, *held, *(_parts_of(value) if _is_network(value) else ())]


def _is_network(value: Any) -> bool:
    return hasattr(type(value), "named_parameters")


def _of_function(function: FunctionType) -> list[Any]:
    code = function.__code__
    used = {name: cell.cell_contents for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)}
    if str(function.__module__).startswith("tsh.") or is_library(code.co_filename):  # an upgrade changes their code
        return [function.__qualname__, *used.values()]
    steps = [(step.opname, step.argval) for step in _steps(code) if not isinstance(step.argval, frozenset)]
    used |= {name: function.__globals__.get(name) for operation, name in steps if operation == "LOAD_GLOBAL"}
    return [repr(steps), function.__defaults__, *(used[name] for name in sorted(used.keys() - _assigned(code)))]


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _steps(step.argval) if isinstance(step.argval, CodeType) else [step]


def _assigned(code: CodeType) -> set[str]:
    return {step.argval for step in _steps(code) if step.opname in ("STORE_DEREF", "STORE_GLOBAL", "STORE_ATTR")}
