"""The one store of expensive work: a folder for each piece, named by a digest of all that went into it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from tsh._files import atomic, digest, write_json

STORE_VERSION = 1


def stored(store: Path, inputs: Mapping[str, Any], work: Callable[[Path], bool | None]) -> Path:
    """The folder for these inputs, once `work` has filled it.

    Work that is killed, or that returns False, keeps what it wrote and is called again the next time.
    """
    folder = place_of(store, inputs)
    if not is_done(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not is_done(folder):  # another run may have held the lock
                write_json(folder / "inputs.json", {"version": STORE_VERSION, **inputs})
                if work(folder) is not False:
                    (folder / "done").touch()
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
