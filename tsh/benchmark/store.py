"""A benchmark: a table of recipes over a cohort, saved as one Parquet file."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
import pyarrow as pa

from tsh._errors import InputError, check_name
from tsh._files import digest, lock_of, read_table, write_table
from tsh.benchmark.sample import CLASSIFICATION, Problem, Sample, Window
from tsh.data.cohort import Cohort
from tsh.haystack.difficulty import Difficulty
from tsh.haystack.recipe import INSERTION_VERSION, Recipe
from tsh.tasks import BY_NAME
from tsh.tasks.questions import read_question
from tsh.tasks.task import NATURAL, PRESETS, Query, Task

BENCHMARK_VERSION = 2  # which adds the checksum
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
_ITEM = ("id", "task", "context_seconds", "question", "answer", "rationale")


@dataclass(frozen=True, eq=False)
class Benchmark:
    cohort: Cohort
    settings: dict[str, Any]
    infeasible: pd.DataFrame = field(repr=False)
    _rows: pa.Table = field(repr=False)
    own_tasks: Sequence[Task] = field(default=(), repr=False)  # the user's
    export: ClassVar[Callable[..., None]]  # joined on in tsh/__init__.py

    @cached_property
    def table(self) -> pd.DataFrame:
        return self._rows.drop_columns("recipe").to_pandas()

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """By name, at this benchmark's difficulty. Windows for classification have none."""
        known = BY_NAME | {task.name: task for task in self.own_tasks}
        axes = self.settings["difficulty"]
        tasks = {name: replace(known[name], difficulty=Difficulty.stored(axes[name])) for name in axes}
        return {name: task.about(self.cohort.noun) for name, task in tasks.items()}

    @property
    def name(self) -> str | None:
        """Of the test set, if it is one of SUITES."""
        return self.settings.get("name")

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

    def dataset(self, split: str = "train", context: float | None = None) -> "Dataset":
        """For torch's DataLoader. Signals of one `context` stack; those of several need a `collate_fn`."""
        rows = self.rows_of(split)
        if context is not None and context not in set(rows.context_seconds):
            raise InputError(f"The {split} split has no context {context!r}. Use one of {self.settings['contexts']}.")
        return Dataset(self, list(rows.id if context is None else rows.id[rows.context_seconds == context]))

    def save(self, folder: str | Path) -> None:
        path = Path(folder).expanduser() / FILE
        header = {
            "version": BENCHMARK_VERSION,
            "insertion": INSERTION_VERSION,
            "cohort": {"name": self.cohort.name, "hash": self.cohort.hash},
            "settings": self.settings,
            "infeasible": self.infeasible.to_numpy().tolist(),
        }
        with lock_of(path):
            if path.exists() and not read_table(path).equals(self._rows):
                raise InputError(f"{path} holds another benchmark, or other data. Delete it, or choose another folder.")
            write_table(path, self._rows.replace_schema_metadata({"tsh": json.dumps(header)}), level=9)

    def _sample(self, row: dict[str, Any], recipe: Any) -> Sample:
        query, background, needles = recipe
        recipe = Recipe(background, needles, PRESETS.get(self.settings["preset"], NATURAL))
        if row["task"] == CLASSIFICATION:
            return Window(**row, query=query, cohort=self.cohort, recipe=recipe, definition=None)  # type: ignore[arg-type]
        return Sample(**row, query=query, cohort=self.cohort, recipe=recipe, definition=self.tasks[row["task"]])

    def _for_models(self) -> "Benchmark":
        cohort = self.cohort._for_models()
        return self if cohort is self.cohort else replace(self, cohort=cohort)

    def asked(self, problem: Problem) -> tuple[Task, Query]:
        """The task and query of a problem, which may come from another benchmark."""
        if problem.id in self and (sample := self[problem.id]).question == problem.question:
            return sample.definition, sample.query
        return read_question(problem.question, problem.activities, (BY_NAME | self.tasks).values())

    def rows_of(self, split: str) -> pd.DataFrame:
        check_name("split", split, self.table.split.unique().tolist())
        return self.table[self.table.split == split]

    def fingerprint(self, ids: Iterable[str]) -> str:
        """Changes whenever any of these samples does."""
        rows = self._rows.take(pa.array([self._index[sample_id] for sample_id in ids], pa.int64()))
        return digest(rows.select(["id", "question", "answer", "recipe"]).to_pydict(), INSERTION_VERSION)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {sample_id: row for row, sample_id in enumerate(self._rows["id"].to_pylist())}


@dataclass(frozen=True)
class Dataset:
    """torch's DataLoader asks only for a length and indexing."""

    _bench: Benchmark
    _ids: list[str]

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = self._bench[self._ids[index]]
        problem = sample.problem
        return {name: getattr(sample, name) for name in _ITEM} | {"signal": problem.signal, "prompt": problem.prompt}


def infeasible_table(rows: list) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["task", "context_seconds", "split", "reason"])
