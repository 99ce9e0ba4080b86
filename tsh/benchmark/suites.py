"""The named test sets, and our models' outputs on them. A suite never changes: a correction gets a new name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tsh._errors import InputError, check_kind, check_name
from tsh._files import read_table
from tsh.benchmark.generate import PAPER_CONTEXTS, checked_contexts, generate
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL, Predictions, stacked, summarize
from tsh.data.cohort import Cohort
from tsh.data.selfback import COHORT_HASH
from tsh.tasks import TASKS


class Suite(NamedTuple):
    preset: str
    difficulty: dict[str, Any]
    tests: dict[float, int]  # samples a cell, at each length


DEFINITIONS = {
    "paper-1": Suite("paper", {}, dict.fromkeys(PAPER_CONTEXTS, 150)),
    "day-1": Suite("hardened", {"duration_seconds": (3, 10), "absent": 0.25}, {100: 150, 900: 50, 7200: 50, 86400: 30}),
}
SUITES = tuple(DEFINITIONS)
OUTPUTS = Path(__file__).resolve().parent.parent / "outputs"
_SEED = 42


def suite(
    name: str, cohort: Cohort, sizes: Mapping[str, int] | None = None, *, contexts: Iterable[float] | None = None
) -> Benchmark:
    """The test samples of one of SUITES. `sizes` adds train and val samples, and `contexts` keeps some lengths."""
    check_name("suite", name, SUITES)
    check_kind("cohort", cohort, Cohort, "what tsh.load_cohort returns")
    check_kind("sizes", sizes, Mapping | None, '{"train": 1000, "val": 50}')
    if cohort.hash != COHORT_HASH:
        raise InputError(
            f"{name} is on our copy of selfBACK (hash {COHORT_HASH}), and this is {cohort.name} ({cohort.hash}). "
            'tsh.load_cohort("selfback") downloads ours. For such samples of other data, use tsh.generate.'
        )
    if "test" in (sizes := sizes or {}):
        raise InputError(f"The test samples of {name} are fixed. Give sizes for train and val alone.")
    preset, difficulty, tests = DEFINITIONS[name]
    lengths = checked_contexts(tests if contexts is None else contexts)
    if not {*lengths} <= tests.keys():
        raise InputError(f"{name} has the lengths {[*tests]}, and not {lengths}. Choose among those.")
    options: dict[str, Any] = {"seed": _SEED, "preset": preset, "difficulty": difficulty}
    parts = [generate(cohort, [length], sizes={**sizes, "test": tests[length]}, **options) for length in lengths]
    rows = pa.concat_tables(part._rows for part in parts)
    order = np.argsort([TASKS.index(task) for task in rows["task"].to_pylist()], kind="stable")  # that of `generate`
    return replace(
        parts[0],
        settings=parts[0].settings | {"name": name, "contexts": lengths},
        infeasible=pd.concat([part.infeasible for part in parts], ignore_index=True),
        _rows=rows.take(order).combine_chunks(),
    )


def results(name: str, model: str, *, every_seed: bool = False) -> pd.DataFrame:
    """One of our models' predictions on a suite, as `evaluate` gives them: of its first seed, or of every one."""
    ours = _outputs(name)
    check_name(f"model on {name}:", model, ours.model.unique().tolist())
    own = ours[ours.model == model]
    own = own if every_seed else own[own.seed == own.seed.iloc[0]].drop(columns="seed")
    return own.drop(columns=["model", "model_size"]).assign(error="", suite=name).reset_index(drop=True)


def leaderboard(models: Mapping[str, Predictions], bench: Benchmark) -> pd.DataFrame:
    """Each model's mean accuracy at each length. On a suite, our models and controls follow yours."""
    check_kind("models", models, Mapping, '{"mine": predictions}')
    check_kind("bench", bench, Benchmark, "what tsh.suite returns")
    tests = bench.rows_of("test")
    entries = {name: _whole(name, predictions, tests) for name, predictions in models.items()}
    ours = dict(list(_outputs(bench.name).groupby("model", sort=False))) if bench.name else {}
    if taken := entries.keys() & ours.keys():
        raise InputError(f"{min(taken)} is the name of one of our rows. Give your model another.")
    if not (entries := entries | {name: own[own.id.isin(tests.id)] for name, own in ours.items()}):
        raise InputError("This benchmark is no suite, so we have no rows on it. Give some models' predictions.")
    # Rows may differ in their tasks, as a swapped control does, so each is set beside `blind` on its own samples.
    blind = tests.id.map(ours["blind"].set_index("id").correct) if ours else np.nan
    about, tables = tests[["id", "repeated"]].assign(blind=blind), []
    for name, own in entries.items():
        groups = own[["id", *CELL]].merge(about).groupby("context_seconds")
        facts = groups.agg(blind=("blind", "mean"), tasks=("task", "nunique"), repeated=("repeated", "mean"))
        table = summarize(own, by="context_seconds").join(facts.astype({"repeated": float}), on="context_seconds")
        size = ours[name].model_size.iloc[0] if name in ours else ""
        table = table.assign(model=name, seeds=own.seed.nunique(), suite=bench.name or "", model_size=size)
        tables.append(table.sort_values("context_seconds"))
    scores = ["model", "context_seconds", "seeds", "n", "accuracy", "ci_low", "ci_high"]
    return pd.concat(tables, ignore_index=True)[[*scores, "blind", "tasks", "repeated", "suite", "model_size"]]


def _whole(name: str, predictions: Predictions, tests: pd.DataFrame) -> pd.DataFrame:
    """A row of a leaderboard must not leave out the samples on which its model failed."""
    rows = stacked(predictions, "id", "correct")
    cells = tests.merge(rows[CELL].drop_duplicates())
    if (other := ~rows.id.isin(tests.id)).any() or rows.empty:
        raise InputError(f"{name} has {other.sum():,} of {len(rows):,} rows from other samples. Score it on this test.")
    if (missing := ~cells.id.isin(rows.id)).any():
        raise InputError(
            f"{name} lacks {missing.sum():,} samples of its cells, such as {cells.id[missing].iloc[0]}. "
            'Score them all: with on_error="record", or tsh.score_outputs, a failure counts as wrong.'
        )
    return rows


def _outputs(name: str) -> pd.DataFrame:
    """They are stored by sample, since the outputs for one have much in common and then take less room."""
    check_name("suite", name, SUITES)
    table = read_table(OUTPUTS / f"{name}.parquet").to_pandas()
    return table.sort_values(["model", "seed"], kind="stable").astype({"model": str, "iou": float})
