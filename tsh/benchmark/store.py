"""A benchmark: a table of recipes over a cohort, saved as one Parquet file."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tsh._errors import InputError, check_version
from tsh._files import atomic, digest
from tsh.benchmark.sample import CLASSIFICATION, Sample, Window
from tsh.data.cohort import Cohort, find_cohort
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.recipe import INSERTION_VERSION, Recipe
from tsh.tasks.task import PRESETS

BENCHMARK_VERSION = 1
SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "task": pa.string(),
        "split": pa.string(),
        "context_seconds": pa.float64(),
        "question": pa.string(),
        "answer": pa.string(),
        "stitched": pa.bool_(),
        "repeated": pa.float32(),
        "recipe": pa.string(),  # JSON: [query, background, needles]
    }
)
_FILE = "benchmark.parquet"


@dataclass(frozen=True, eq=False)
class Benchmark:
    cohort: Cohort
    settings: dict[str, Any]
    infeasible: pd.DataFrame = field(repr=False)
    _rows: pa.Table = field(repr=False)

    @cached_property
    def table(self) -> pd.DataFrame:
        return self._rows.drop_columns("recipe").to_pandas()

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Sample]:
        return (self[sample_id] for sample_id in self._index)

    def __contains__(self, sample_id: object) -> bool:
        return sample_id in self._index

    def __getitem__(self, sample_id: str) -> Sample:
        if sample_id not in self._index:
            raise InputError(f"This benchmark has no sample {sample_id!r}. Take ids from bench.table.")
        (row,) = self._rows.slice(self._index[sample_id], 1).to_pylist()
        query, background, needles = json.loads(row.pop("recipe"))
        del row["stitched"], row["repeated"]
        return (Window if row["task"] == CLASSIFICATION else Sample)(
            **row,
            query=query,
            _cohort=self.cohort,
            _recipe=Recipe(background, needles, PRESETS[self.settings["preset"]]),
            _difficulty=self._difficulties.get(row["task"]),
        )

    def save(self, folder: str | Path) -> None:
        header = {
            "version": BENCHMARK_VERSION,
            "insertion": INSERTION_VERSION,
            "cohort": {"name": self.cohort.name, "hash": self.cohort.hash},
            "settings": self.settings,
            "infeasible": self.infeasible.to_numpy().tolist(),
        }
        with atomic(Path(folder).expanduser() / _FILE) as temporary:
            rows = self._rows.replace_schema_metadata({"tsh": json.dumps(header)})
            pq.write_table(rows, temporary, compression="zstd", compression_level=9)

    def _fingerprint(self, ids: Iterable[str]) -> str:
        """Changes whenever any of these samples does."""
        rows = self._rows.take(pa.array([self._index[sample_id] for sample_id in ids], pa.int64()))
        return digest(rows.select(["id", "question", "answer", "recipe"]).to_pydict(), INSERTION_VERSION)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {sample_id: row for row, sample_id in enumerate(self._rows["id"].to_pylist())}

    @cached_property
    def _difficulties(self) -> dict[str, Difficulty]:
        return {task: Difficulty.stored(axes) for task, axes in self.settings["difficulty"].items()}


def infeasible_table(rows: list) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["task", "context_seconds", "split", "reason"])


def load_benchmark(folder: str | Path, cohort: Cohort | None = None) -> Benchmark:
    """Open a saved benchmark. Without `cohort`, its cohort is looked up in the cache by hash."""
    path = Path(folder).expanduser() / _FILE
    try:
        rows = pq.read_table(path)
        header = json.loads((rows.schema.metadata or {})[b"tsh"])
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged. Give a folder that bench.save wrote.") from error
    check_version(path, header.get("version"), BENCHMARK_VERSION)
    check_version(f"The insertion of {path}", header["insertion"], INSERTION_VERSION)
    name, wanted = header["cohort"]["name"], header["cohort"]["hash"]
    cohort = cohort or find_cohort(wanted)
    if cohort is None or cohort.hash != wanted:
        raise InputError(
            f"{path} needs the {name} cohort with hash {wanted}, "
            f"{f'not {cohort.hash}' if cohort else 'which is not in the cache'}. "
            f'Load the data that it was made from, and pass cohort=tsh.load_cohort("{name}", ...).'
        )
    return Benchmark(cohort, header["settings"], infeasible_table(header["infeasible"]), rows.combine_chunks())
