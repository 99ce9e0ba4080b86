"""Loads a user's function, class or task from `module:name`, as its file is now."""

import ast
import importlib
import importlib.util
import site
import sys
import sysconfig
import time
from pathlib import Path
from types import ModuleType
from typing import Any

from tsh._errors import InputError
from tsh._files import digest, project_root

_PLACES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_LIBRARIES = (*_PLACES, *(str(Path(place).resolve()) for place in _PLACES))  # an environment may lie behind a link
_checked_at = time.time()


def import_named(named: str) -> Any:
    return getattr(module_of(named), named.rpartition(":")[2])


def module_of(named: str) -> ModuleType:
    place, _, attribute = str(named).rpartition(":")
    is_path = place.endswith(".py") or "/" in place
    if not attribute.isidentifier() or not (is_path or all(part.isidentifier() for part in place.split("."))):
        raise InputError(f"{named} must be like my_module:answer or folder/my_module.py:answer.")
    forget_edited_modules()
    # JupyterLab saves a new file beside the notebook, and make runs in the project's folder.
    folders = [Path.cwd(), *(project_root() / name for name in ("", "lab", "lab/notebooks", "notebooks"))]
    relative = Path(place.removesuffix(".py") + ".py").expanduser()
    file = next((folder / relative for folder in folders if (folder / relative).is_file()), None)
    if is_path and not file:
        raise InputError(f"{named}: there is no file {relative}. Give its path from the project's folder.")
    sys.path += [str(folder) for folder in (file.parent if file else project_root(),) if str(folder) not in sys.path]
    try:
        module = _import_file(file.resolve()) if file else importlib.import_module(place)
    except ImportError as error:
        raise InputError(f"{named}: {error}. Give its file's path, or install what is missing.") from error
    if not hasattr(module, attribute):
        raise InputError(f"{named}: {getattr(module, '__file__', place)} has no {attribute}. Check the name.")
    return module


def name_of(thing: Any) -> str:
    """How a record names a function, class or task, whether it was given by name or as an object."""
    if isinstance(thing, str):
        return thing
    return getattr(thing, "name", None) or f"{thing.__module__}:{getattr(thing, '__name__', type(thing).__name__)}"


def is_library(file: object) -> bool:
    # An environment may also see another's packages, through PYTHONPATH or a .pth file.
    return str(file).startswith(_LIBRARIES) or "site-packages" in Path(str(file)).parts


def forget_edited_modules() -> None:
    """The next import reads again each of the user's modules that was edited, or that imports one that was."""
    global _checked_at
    since, _checked_at = _checked_at - 0.05, time.time()  # a file's clock ticks more coarsely than ours
    files = {
        name: Path(file)
        for name, module in list(sys.modules.items())
        if str(file := getattr(module, "__dict__", {}).get("__file__") or "").endswith(".py")
        and not is_library(file)
        and name.partition(".")[0] not in ("tsh", "__main__", "__mp_main__")
    }
    files = {name: file for name, file in files.items() if file.exists()}
    outdated = {name for name, file in files.items() if file.stat().st_ctime > since}
    while outdated:
        for name in outdated:
            parent, _, child = name.rpartition(".")
            getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)  # `from parent import child` looks here
            del sys.modules[name]
            # Python would trust its compiled copy after an edit of equal length within one second.
            Path(importlib.util.cache_from_source(str(files.pop(name)))).unlink(missing_ok=True)
        outdated = {name for name, file in files.items() if outdated & _imported_by(file, sys.modules[name])}
    importlib.invalidate_caches()


def origin_of(node: ast.ImportFrom, package: str | None) -> str:
    return importlib.util.resolve_name("." * (node.level if package else 0) + (node.module or ""), package)


def _imported_by(file: Path, module: ModuleType) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            origin = origin_of(node, module.__package__)
            names |= {origin, *(f"{origin}.{alias.name}" for alias in node.names)}
    return names


def _import_file(file: Path) -> ModuleType:
    taken = importlib.util.find_spec(file.stem) if file.stem.isidentifier() else None
    if taken and taken.origin and Path(taken.origin).resolve() == file:
        return importlib.import_module(file.stem)
    name = f"user_{digest(file)}"  # its own name is another module's, such as Python's `random`
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
