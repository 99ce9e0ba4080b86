"""A model's outputs on test samples: stored unscored, and a checkpoint's cell by cell, so that asking resumes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tsh._errors import InputError, check_kind
from tsh._files import notices, progress
from tsh._imports import import_named
from tsh.analysis.retrieval import Cell
from tsh.benchmark.evaluate import Model, collect
from tsh.benchmark.outputs import COLUMNS, read_outputs
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.cache.identity import Named, content_of, identity
from tsh.cache.store import Store
from tsh.models import baselines
from tsh.models.chat.model import ChatModel
from tsh.models.language.config import ModelConfig, batch_size
from tsh.models.language.examples import chosen_rows
from tsh.run.fitting import OVER_BUDGET, Fitted
from tsh.tasks import PRESUMING

BASELINES = {"chance": baselines.chance, "blind": baselines.blind, "solver": baselines.solver}
CONTROLS = {"shuffled": baselines.shuffled, "swapped": baselines.swapped}
NOT_SWAPPED = "this task presumes no activity"
_BATCH = 16


class Outputs(NamedTuple):
    table: pd.DataFrame  # id, output, error
    statuses: dict[Cell, str]  # why a cell has none


def ask(store: Store, model: Any, bench: Benchmark, control: str = "") -> Outputs:
    """`model` is a checkpoint, a chat model, a function, or `module:name` of one. `control` is one of CONTROLS."""
    if isinstance(model, Fitted):
        return _ask_checkpoint(store, model, bench, control)
    rows, statuses = _open_to(control, bench.rows_of("test"))
    if isinstance(model, ChatModel) and len(rows):  # a failed request stops the run, which resumes from Inspect's cache
        table = collect(_under(control, model, bench, rows), bench, rows, _BATCH, False)
        return Outputs(table.merge(model.records), statuses)
    table = _ask_function(store, model, bench, rows, control)
    if len(errors := table.error[table.error != ""]):
        print(f"The model raised on {len(errors):,} of {len(rows):,} samples: {errors.iloc[0]}", file=notices())
        if len(errors) == len(rows):  # a score of nought would say nothing of the model
            return Outputs(table[:0], dict.fromkeys(_cells(bench.table), f"failed: {errors.iloc[0]}"))
    return Outputs(table, statuses)


def ask_baseline(store: Store, name: str, bench: Benchmark) -> Outputs:
    rows, statuses = bench.rows_of("test"), {}
    if name == "blind":
        unlearnt = bench.infeasible[bench.infeasible.split == "train"]
        statuses = {(r.task, r.context_seconds): f"no training samples: {r.reason}" for r in unlearnt.itertuples()}
        rows = rows[~pd.MultiIndex.from_frame(rows[CELL]).isin(list(statuses))]
    inputs = {"work": f"outputs of {name}", "from": identity(BASELINES[name], collect, bench)}
    return Outputs(store.table(inputs, lambda: collect(BASELINES[name](bench), bench, rows, 4, False)), statuses)


def load_function(named: str) -> Model:
    if not callable(model := import_named(named)):
        raise InputError(f"{named} is not a function. A model takes a list of problems, and returns a list of strings.")
    return model


def _ask_function(store: Store, model: Any, bench: Benchmark, rows: pd.DataFrame, control: str) -> pd.DataFrame:
    """A function may depend on anything, so it is asked each time, unless its `reads` names all the files it needs.

    A sample on which it raises is wrong, and is always asked again.
    """
    function: Any = load_function(model) if isinstance(model, str) else model
    asked = _under(control, function, bench, rows)
    if not hasattr(function, "reads") or rows.empty:
        return collect(asked, bench, rows, _BATCH, True)
    check_kind("A model's reads", function.reads, list | tuple, '["weights.npy"], or [] if it reads no file')
    files = [Path(file).expanduser() for file in function.reads]
    if missing := [file for file in files if not file.exists()]:
        raise InputError(f"The model's reads names {missing[0]}, which does not exist. Mend the path.")
    code = identity(Named(model) if isinstance(model, str) else model, _asking_code(bench, control))
    inputs = {
        "work": "outputs",
        "model": code,
        "reads": [*map(content_of, files)],
        "samples": bench.fingerprint(rows.id),
    }

    def work(place: Path) -> bool:
        return bool((collect(asked, bench, rows, _BATCH, True, place / "outputs.jsonl").error == "").all())

    return rows[["id"]].merge(read_outputs(store.do(inputs, work) / "outputs.jsonl"))


def _ask_checkpoint(store: Store, fitted: Fitted, bench: Benchmark, control: str) -> Outputs:
    statuses = dict.fromkeys(_cells(bench.table), OVER_BUDGET if fitted.status == "ok" else fitted.status)
    if fitted.status != "ok":
        return Outputs(pd.DataFrame(columns=COLUMNS), statuses)
    config, model, tables = fitted.config, identity(fitted, _asking_code(bench, control)), []
    rows = chosen_rows(bench, config, "test") if isinstance(config, ModelConfig) else bench.rows_of("test")
    rows, left_out = _open_to(control, rows)
    statuses |= left_out
    if control == "shuffled" and (predicted := fitted.timelines):  # each was read from a signal, and moves with it
        fitted = replace(fitted, timelines={own: predicted[donor] for own, donor in baselines.donors_of(rows).items()})
    # An oracle reads the timelines of the benchmark that it is asked about.
    oracle = getattr(config, "timeline", "none") != "none" and bench is not fitted.bench
    answering = replace(fitted, bench=bench) if oracle else fitted
    for cell, own in progress(rows.groupby(CELL), desc=f"Scoring {fitted.folder.name}"):
        if reason := _unlearnt(fitted, cell):
            statuses[cell] = reason
            continue
        shown = [fitted.timelines[sample_id] for sample_id in own.id] if fitted.timelines else []
        inputs = {"work": "outputs", "model": model, "samples": bench.fingerprint(own.id), "shown": identity(shown)}
        asked = _under(control, answering, bench, own)
        size = batch_size(config.scoring, cell[1]) if isinstance(config, ModelConfig) else _BATCH
        try:
            tables.append(store.table(inputs, partial(_within_memory, partial(collect, asked, bench, own), size)))
            del statuses[cell]
        except MemoryError:
            statuses[cell] = "out of memory"
    return Outputs(pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS), statuses)


def _unlearnt(fitted: Fitted, cell: Cell) -> str:
    if not isinstance(fitted.config, ModelConfig):
        from tsh.models.segmenter.priors import STORED_PRIORS

        return "" if cell[0] in fitted.record[STORED_PRIORS] else "no training samples"
    if fitted.borrowed or cell[1] in fitted.record["contexts"]:
        return ""
    offered = cell[1] in {*chosen_rows(fitted.bench, fitted.config, "train").context_seconds}
    return "out of memory in training" if offered else ""


def _within_memory(collect_in_batches: Callable[[int, bool], pd.DataFrame], size: int) -> pd.DataFrame:
    from tsh.models.language.network import out_of_memory

    while size:
        try:
            return collect_in_batches(size, False)
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
        size //= 2
    raise MemoryError


def _asking_code(bench: Benchmark, control: str) -> list[Any]:
    return [collect, type(bench), type(bench.cohort), CONTROLS.get(control)]


def _under(control: str, model: Model, bench: Benchmark, rows: pd.DataFrame) -> Model:
    if control == "shuffled":
        return baselines.shuffled(model, bench, rows.id)
    return baselines.swapped(model, bench) if control else model


def _open_to(control: str, rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[Cell, str]]:
    """The rows that a control applies to, and why the other cells have no score."""
    if control == "shuffled":
        paired = rows.duplicated(CELL, keep=False)
        return rows[paired], dict.fromkeys(_cells(rows[~paired]), "one sample cannot be shuffled")
    others = ~rows.task.isin(PRESUMING) & (control == "swapped")
    return rows[~others], dict.fromkeys(_cells(rows[others]), NOT_SWAPPED)


def _cells(rows: pd.DataFrame) -> list[Cell]:
    return list(rows[CELL].drop_duplicates().itertuples(index=False, name=None))
