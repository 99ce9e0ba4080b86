"""A run's folder of result files. Every figure, table and sentence is drawn from these alone."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tsh._errors import InputError
from tsh._files import notices, read_json, read_table, write_json, write_table, write_text
from tsh.run.record import read_record

_INPUTS = ".inputs.json"
_FORMULA = "=+-@\t\r"  # a spreadsheet would run a text that starts with one of these
_TYPES = dict.fromkeys(("model", "model_size", "activity", "gold", "predicted", "participant"), "str")
_TYPES |= dict.fromkeys(("n", "n_train", "classes"), "Int64")


class Missing(InputError):
    def __str__(self) -> str:
        return f"This run has no result named {self.args[0]}. Run the cell or notebook that saves it."


@dataclass(frozen=True)
class Results:
    folder: Path
    fallback: Path | None = None  # read where the folder has no such file, and never written
    earlier: Path | None = None  # where files that are from other `inputs` go, at the first write
    inputs: dict[str, str] = field(default_factory=dict)  # digests of the settings, and of the data once it is loaded
    written: set[Path] = field(default_factory=set)

    def write(self, thing: Any, name: str) -> None:
        """Predictions as Parquet, another table as CSV, a text as it is, and anything else as JSON."""
        if name.startswith("predictions/"):
            write_parquet(thing, self.path(name, ".parquet"))
        elif isinstance(thing, pd.DataFrame):
            texts = {column: thing[column].map(_as_text) for column in thing.select_dtypes(exclude="number")}
            write_text(self.path(name, ".csv"), thing.assign(**texts).to_csv(index=False, float_format="%.6g"))
        elif isinstance(thing, str):
            write_text(self.path(name, ".txt"), thing + "\n")
        else:
            write_text(self.path(name, ".json"), json.dumps(thing, separators=(",", ":")) + "\n")

    def path(self, name: str, suffix: str) -> Path:
        """Where to write."""
        self.claim()
        path = self.folder / f"{name}{suffix}"
        if ".." in path.relative_to(self.folder).parts:
            raise InputError(f"{name!r} cannot name a result. Use letters, digits, dashes and underscores.")
        self.written.add(path)
        return path

    def find(self, name: str) -> Path | None:
        paths = (folder / f"{name}{suffix}" for folder in self._folders for suffix in (".csv", ".json", ".parquet"))
        return next((path for path in paths if path.exists()), None)

    def read(self, name: str) -> Any:
        if not (path := self.find(name)):
            raise Missing(name)
        if path.suffix != ".csv":
            return read_json(path) if path.suffix == ".json" else read_table(path).to_pandas()
        table = pd.read_csv(path, dtype=_TYPES, keep_default_na=False, na_values=[""])
        return table.assign(
            **{column: table[column].map(_as_written) for column in table.select_dtypes(exclude="number")}
        )

    def names(self, kind: str) -> list[str]:
        """The tables that notebooks have saved under `kind/`."""
        return sorted({f"{kind}/{path.stem}" for folder in self._folders for path in folder.glob(f"{kind}/*.csv")})

    def claim(self) -> None:
        """Make the folder that of these inputs."""
        known = inputs_of(self.folder)
        if not self.earlier or (known and self.inputs.items() <= known.items()):
            return
        changed = [name for name, value in self.inputs.items() if known.get(name, value) != value]
        if (changed or not known) and any(self.folder.glob("[!.]*")):
            aside = self.earlier / str(len([*self.earlier.glob("*")]) + 1)
            print(f"Results from other {' and '.join(changed) or 'code'} move to {aside}.", file=notices())
            self.earlier.mkdir(parents=True, exist_ok=True)
            shutil.move(self.folder, aside)
        write_json(self.folder / _INPUTS, self.inputs if changed else known | self.inputs)

    @property
    def _folders(self) -> list[Path]:
        return [self.folder, self.fallback] if self.fallback else [self.folder]


def inputs_of(folder: Path) -> dict[str, str]:
    """Digests of the settings and the data that a folder's results are from."""
    return read_json(folder / _INPUTS) if (folder / _INPUTS).exists() else {}


def data_of(folder: Path) -> str | None:
    """The hash of the cohort that a folder's results are from."""
    return inputs_of(folder).get("data") or read_record(folder).get("dataset", {}).get("hash")


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    write_table(path, pa.Table.from_pandas(table, preserve_index=False))


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple(_FORMULA)) else value


def _as_written(value: Any) -> Any:
    return value[1:] if isinstance(value, str) and value.startswith(tuple(f"'{c}" for c in _FORMULA)) else value
