"""The versions of the installed libraries that some code stands on."""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata


def versions_behind(modules: Iterable[str]) -> dict[str, str]:
    """Python's, and those of the packages that hold these modules and of all that they require."""
    versions = {"python": sys.version.split()[0]}
    waiting = [name for module in {*modules} - sys.stdlib_module_names for name in _packages().get(module, ())]
    while waiting:
        if (name := waiting.pop()) not in versions:
            versions[name], required = _facts_of(name)
            waiting += required
    return versions


@cache
def _packages() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


@cache
def _facts_of(package: str) -> tuple[str, list[str]]:
    """As it was first seen: a running process keeps the version that it has imported."""
    with suppress(metadata.PackageNotFoundError):  # it may be required only on another system
        found = metadata.distribution(package)
        return found.version, [re.split(r"[^\w.-]", line)[0] for line in found.requires or () if "extra" not in line]
    return "", []
