"""The one store of expensive work: a folder for each piece, named by a digest of all that went into it."""

import shutil
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from tsh._errors import InputError
from tsh._files import atomic, digest, file_digest, notices, read_json, write_json
from tsh.run.journal import note

STORE_VERSION = 1
_PRODUCTS = ("*.parquet", "*.jsonl", "*.safetensors", "settings.json")


def stored(store: Path, inputs: Mapping[str, Any], work: Callable[[Path], bool | None]) -> Path:
    """The folder for these inputs, once `work` has filled it. A damaged one is filled anew.

    Work that is killed, or that returns False, keeps what it wrote and is called again the next time.
    """
    folder = place_of(store, inputs)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if is_done(folder) and (receipt := _sound_receipt(folder)) is not None:
            note(work=folder.name, saved=receipt.get("seconds"))
            return folder
        if is_done(folder):
            print(f"{folder} is damaged, and is made again.", file=notices())
            _empty(folder)
        note(work=folder.name, saved=0)
        write_json(folder / "inputs.json", {"version": STORE_VERSION, **inputs})
        started = time.monotonic()
        if work(folder) is not False:
            write_json(folder / "done", {"seconds": round(time.monotonic() - started, 2), "files": _digests(folder)})
    return folder


def stored_table(store: Path, inputs: Mapping[str, Any], make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    def work(folder: Path) -> None:
        with atomic(folder / "table.parquet") as temporary:
            make().to_parquet(temporary)

    return pd.read_parquet(stored(store, inputs, work) / "table.parquet")


def place_of(store: Path, inputs: Mapping[str, Any]) -> Path:
    return store / digest(STORE_VERSION, inputs)


def is_done(folder: Path) -> bool:
    return (folder / "done").exists()


def _sound_receipt(folder: Path) -> dict[str, Any] | None:
    """What `done` says of the work, unless that file or the work is damaged."""
    if not (folder / "done").stat().st_size:  # as earlier releases left it
        return {} if _digests(folder) else None
    try:
        receipt = read_json(folder / "done")
    except InputError:
        return None
    return receipt if receipt.get("files") == _digests(folder) else None


def _digests(folder: Path) -> dict[str, str]:
    return {path.name: file_digest(path) for pattern in _PRODUCTS for path in folder.glob(pattern)}


def _empty(folder: Path) -> None:
    """`done` goes last, so that an interruption leaves the folder damaged, and not half made."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name == "done"):
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != "lock":
            path.unlink()
