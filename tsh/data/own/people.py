"""Tells from its path whose a file is. A wrong guess would put a person in two splits, so in doubt there is none."""

import re
from itertools import zip_longest
from pathlib import PurePosixPath

from tsh._errors import InputError
from tsh.data.own.columns import same_person

_TAG = r"(?i)(?:(?<![^/])p|(?<![a-z\d])(?:pid|sub|subj|subject|participant|user|person|patient))[-_ ]?\d+(?![a-z]?\d)"
_OCCASION = (
    r"(?i)(trial|day|night|week|session|visit|run|part|rec|recording|take)[-_ ]?\d+"
    r"|(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d([-_ T]\d\d([-_.:]?\d\d){1,2})?"
)
_SPLIT_FOLDERS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def names_in_paths(paths: list[PurePosixPath], option: str, where: str) -> list[str]:
    """A person's folder is the outermost, and an activity's the innermost."""
    folder = r"^([^/]+)/" if option == "person" else r"([^/]+)/[^/]+$"
    pattern = re.compile({"file": r"([^/]+)$", "folder": folder}.get(where, where))
    names = [match[match.lastindex or 0] if (match := pattern.search(str(path))) else "" for path in paths]
    if where and not all(names):
        path = next(path for path, name in zip(paths, names, strict=True) if not name)
        raise InputError(f"{option}={where!r} finds no name in {path}. Move that file, or change {option}.")
    return names


def without_occasion(name: object) -> str:
    return re.sub(rf"{_OCCASION}|morning|afternoon|evening", "", str(name)).strip("-_. ") or str(name)


def people_by_name(paths: list[PurePosixPath]) -> list[str]:
    """The person of each path, or nothing if the paths do not tell."""
    tags = [match[0] for path in paths if (match := re.search(_TAG, str(path)))]
    if len(tags) == len(paths) > len(set(map(same_person, tags))):
        return tags
    for level in paths, [path.parent for path in paths]:
        names = [path.name for path in level]
        if len(set(names)) == len(paths) and (len(tags) == len(paths) or _one_each(level)):
            return names
    return tags if len(tags) == len(paths) else []


def _one_each(paths: list[PurePosixPath]) -> bool:
    """No folder groups them, and one word that is no date or trial tells them all apart."""
    folders = {path.parent for path in paths}
    if 1 < len(folders) < len(paths) and not {folder.name.lower() for folder in folders} <= _SPLIT_FOLDERS:
        return False
    words = [re.split(r"[\W_]+", re.sub(_OCCASION, "", path.name.casefold())) for path in paths]
    return any(len(set(column)) == len(paths) for column in zip_longest(*words))
