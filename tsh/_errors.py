"""The one error that bad input raises, and the checks that many callers share."""

from collections.abc import Collection
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the file, row or setting, and the remedy."""


def check_name(what: str, name: Any, valid: Collection[str]) -> None:
    if not isinstance(name, str) or name not in valid:
        raise InputError(f"Unknown {what} {name!r}. Use one of: {', '.join(valid)}.")


def check_whole(what: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{what} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return int(value)


def check_version(path: object, found: Any, readable: int) -> None:
    if found not in range(1, readable + 1):
        raise InputError(f"{path} has format version {found}, and this release reads up to {readable}. Upgrade tsh.")
