"""Notes the files that a user's code opens during a piece of work, since no key can name them beforehand."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from tsh._errors import Damaged
from tsh._files import digest, file_digest, read_json, write_json
from tsh._imports import is_library
from tsh.cache.sources import PACKAGE

READS = "reads.json"
_MACHINE = ("/proc/", "/sys/", "/dev/")
_watches: dict[Path, dict[str, str | None]] = {}  # for each folder at work: a file's digest, or None if it wrote that


@contextmanager
def watching(folder: Path) -> Iterator[None]:
    """Each file is noted at once, so that work which is killed does not resume on other data."""
    _watches[folder] = _noted(folder)
    try:
        yield
    finally:
        del _watches[folder]


def note_named(name: str | Path) -> None:
    """A compiled library opens a file unseen, but must be given its name. So what the work names counts as read."""
    if _watches and os.path.isfile(name):
        _note(os.path.abspath(name))


def reads_hold(folder: Path) -> bool:
    """Whether all that the work in this folder has read is still as it was."""
    try:
        return all(found in (None, _state_of(Path(file))) for file, found in _noted(folder).items())
    except Damaged:
        return False


def _noted(folder: Path) -> dict[str, str | None]:
    return read_json(folder / READS) if (folder / READS).exists() else {}


def _state_of(path: Path) -> str:
    if path.is_dir():
        return digest(sorted(os.listdir(path)))
    return file_digest(path) if path.is_file() else "absent"


def _on_event(event: str, arguments: tuple) -> None:
    if not _watches or event not in ("open", "os.listdir", "os.scandir") or isinstance(arguments[0], int):
        return
    file = os.path.abspath(os.fsdecode(arguments[0] or "."))
    if not is_library(file) and not file.startswith(_MACHINE) and _is_users_call(sys._getframe(1)):
        _note(file, writes=event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_CREAT)))


def _note(file: str, writes: bool = False) -> None:
    for folder, noted in list(_watches.items()):
        if file not in noted:
            noted[file] = None if writes else _state_of(Path(file))
            write_json(folder / READS, noted)


def _is_users_call(frame: FrameType | None) -> bool:
    """Directly or through libraries. What tsh itself reads, and what is imported, is in the key."""
    while frame:
        source = frame.f_code.co_filename
        if source.startswith(f"{PACKAGE}{os.sep}") or "importlib" in source or source.endswith("linecache.py"):
            return False
        if not is_library(source) and not source.startswith("<frozen"):
            return True
        frame = frame.f_back
    return False


sys.addaudithook(_on_event)
