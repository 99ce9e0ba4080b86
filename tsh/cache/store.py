"""The one store of expensive work: a folder for each piece, named by a digest of all that went into it."""

import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from tsh._errors import Damaged
from tsh._files import atomic, digest, file_digest, notices, read_json, write_json
from tsh.cache.identity import identity
from tsh.cache.reads import reads_hold, watching

STORE_VERSION = 1
_PRODUCTS = ("*.parquet", "*.jsonl", "*.safetensors", "settings.json")


@dataclass(frozen=True)
class Store:
    folder: Path
    _saved: dict[Path, float] = field(default_factory=dict)

    @property
    def saved_seconds(self) -> float:
        """What the work that was found done had taken."""
        return sum(self._saved.values())

    def do(self, inputs: Mapping[str, Any], work: Callable[[Path], bool | None]) -> Path:
        """The folder for these inputs, once `work` has filled it.

        Work that is killed, or that returns False, keeps what it wrote and is called again the next time.
        """
        place = self.place_of(inputs)
        place.mkdir(parents=True, exist_ok=True)
        with FileLock(place / "lock"):
            if self.has(inputs):
                self._saved.setdefault(place, read_json(place / "done")["seconds"])
                return place
            if (place / "done").exists() or not reads_hold(place):
                print(f"The {inputs['work']} in {place} is damaged or out of date, and is redone.", file=notices())
                _empty(place)
            self._saved[place], started = 0, time.monotonic()
            write_json(place / "inputs.json", {"version": STORE_VERSION, **inputs})
            with watching(place):
                finished = work(place) is not False
            if finished:
                write_json(place / "done", {"seconds": round(time.monotonic() - started, 2), "files": _digests(place)})
        return place

    def table(self, inputs: Mapping[str, Any], make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        return pd.read_parquet(self.do(inputs, lambda place: _write(make(), place)) / "table.parquet")

    def compute(self, function: Callable[..., pd.DataFrame], *arguments: Any) -> pd.DataFrame:
        key = identity(function, arguments)

        def work(place: Path) -> bool:
            _write(function(*arguments), place)
            # A call that changes what it is given, as by drawing random numbers, cannot be skipped the next time.
            # Taken while the work is watched, the key also notes the files that are named in it.
            return identity(function, arguments) == key

        inputs = {"work": getattr(function, "__name__", "table"), "from": key}
        return pd.read_parquet(self.do(inputs, work) / "table.parquet")

    def has(self, inputs: Mapping[str, Any]) -> bool:
        """Whether the work is done and undamaged, and the files that it read are unchanged."""
        place = self.place_of(inputs)
        with suppress(FileNotFoundError, Damaged):
            return read_json(place / "done").get("files") == _digests(place) and reads_hold(place)
        return False

    def place_of(self, inputs: Mapping[str, Any]) -> Path:
        return self.folder / digest(STORE_VERSION, inputs)


def _write(table: pd.DataFrame, place: Path) -> None:
    with atomic(place / "table.parquet") as temporary:
        table.to_parquet(temporary)


def _digests(place: Path) -> dict[str, str]:
    return {path.name: file_digest(path) for pattern in _PRODUCTS for path in place.glob(pattern)}


def _empty(place: Path) -> None:
    """The receipts go last, so that an interruption leaves the folder damaged, and not half made."""
    for path in sorted(place.iterdir(), key=lambda path: (path.name == "done", path.name == "reads.json")):
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != "lock":
            path.unlink()
