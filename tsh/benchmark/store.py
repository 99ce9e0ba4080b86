"""A benchmark: a table of recipes over a cohort, saved as one Parquet file."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tsh._errors import InputError, check_name
from tsh._files import atomic, digest
from tsh.benchmark.dataset import Dataset
from tsh.benchmark.export import export
from tsh.benchmark.sample import CLASSIFICATION, Problem, Sample, Window
from tsh.data.cohort import Cohort
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.recipe import INSERTION_VERSION, Recipe
from tsh.tasks.questions import read_question
from tsh.tasks.task import PRESETS, Query, Task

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
FILE = "benchmark.parquet"


@dataclass(frozen=True, eq=False)
class Benchmark:
    cohort: Cohort
    settings: dict[str, Any]
    infeasible: pd.DataFrame = field(repr=False)
    _rows: pa.Table = field(repr=False)

    @cached_property
    def table(self) -> pd.DataFrame:
        return self._rows.drop_columns("recipe").to_pandas()

    @property
    def misfits(self) -> pd.DataFrame:
        """Rows whose gold answer does not fit their question. Only the authors' files have any."""
        return pd.DataFrame(columns=["id", "task", "split", "context_seconds", "question", "answer", "reason"])

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Sample]:
        return (self[sample_id] for sample_id in self._index)

    def __contains__(self, sample_id: object) -> bool:
        return sample_id in self._index

    def __getitem__(self, key: str | int) -> Sample:
        """By id, or by row of `table`."""
        if not isinstance(key, Integral) and key not in self._index:
            raise InputError(f"This benchmark has no sample {key!r}. Take ids from bench.table.")
        index = self._index[key] if isinstance(key, str) else range(len(self))[key]
        (row,) = self._rows.slice(index, 1).to_pylist()
        del row["stitched"], row["repeated"]
        return self._sample(row, json.loads(row.pop("recipe")))

    def dataset(self, split: str = "train", context: float | None = None) -> Dataset:
        """For torch's DataLoader. Signals of one `context` stack; those of several need a `collate_fn`."""
        rows = self._rows_of(split)
        if context is not None and context not in set(rows.context_seconds):
            raise InputError(f"The {split} split has no context {context!r}. Use one of {self.settings['contexts']}.")
        return Dataset(self, list(rows.id if context is None else rows.id[rows.context_seconds == context]))

    def save(self, folder: str | Path) -> None:
        header = {
            "version": BENCHMARK_VERSION,
            "insertion": INSERTION_VERSION,
            "cohort": {"name": self.cohort.name, "hash": self.cohort.hash},
            "settings": self.settings,
            "infeasible": self.infeasible.to_numpy().tolist(),
        }
        with atomic(Path(folder).expanduser() / FILE) as temporary:
            rows = self._rows.replace_schema_metadata({"tsh": json.dumps(header)})
            pq.write_table(rows, temporary, compression="zstd", compression_level=9)

    def export(self, folder: str | Path, rationales: bool = False) -> None:
        """Write every signal out, in the authors' layout. The size is printed first."""
        export(self, Path(folder).expanduser().absolute(), rationales)

    def _sample(self, row: dict[str, Any], recipe: Any) -> Sample:
        query, background, needles = recipe
        return (Window if row["task"] == CLASSIFICATION else Sample)(
            **row,
            query=query,
            _cohort=self.cohort,
            _recipe=Recipe(background, needles, PRESETS[self.settings["preset"]]),
            _difficulty=self._difficulties.get(row["task"]),
        )

    def _asked(self, problem: Problem) -> tuple[Task, Query]:
        return read_question(problem.question, problem.activities)

    def _rows_of(self, split: str) -> pd.DataFrame:
        check_name("split", split, self.table.split.unique().tolist())
        return self.table[self.table.split == split]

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
