"""Scores a run's models on its test samples. Trained models' outputs are kept cell by cell, so scoring resumes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsh._files import atomic, digest, progress
from tsh.analysis.retrieval import Cell, result_rows, shuffled
from tsh.benchmark.evaluate import Model, collect, scored
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.models import baselines
from tsh.models.config import BUILTIN, LONG_SECONDS, batch_size
from tsh.models.examples import chosen_rows
from tsh.report.checkpoints import (
    OVER_BUDGET,
    Job,
    checkpoint_folder,
    checkpoint_settings,
    is_trained,
    retrieval_job,
    why_untrained,
)
from tsh.report.own_model import OWN_SIZE, failure, own_name, own_outputs
from tsh.report.study import Study, source_digest

_MODEL_CODE = tuple(f"models/{name}.py" for name in ("checkpoint", "network", "text", "layers", "flamingo", "itformer"))
BASELINES = {"chance": baselines.chance, "blind": baselines.blind, "solver": baselines.solver}


class Scored(NamedTuple):
    results: pd.DataFrame  # a row a cell
    predictions: pd.DataFrame | None  # a row a sample


def paper_results(study: Study) -> list[pd.DataFrame]:
    """The rows of retrieval.csv for the baselines, the paper's models and the user's. Nothing is trained here."""
    tables = [score_baseline(study, name).results for name in BASELINES]
    for name in study.settings.train:
        shuffles = (False,) if name.startswith("oracle") else (False, True)
        tables += [score_trained(study, name, shuffle).results for shuffle in shuffles]
    return tables + ([score_own(study).results] if study.model else [])


def score_own(study: Study) -> Scored:
    outputs, name = own_outputs(study, study.bench), own_name(str(study.model))
    if status := failure(outputs):
        return scored_cells(study, study.bench, name, [], dict.fromkeys(cells_of(study.bench), status), OWN_SIZE)
    return scored_cells(study, study.bench, name, [outputs], {}, OWN_SIZE)


def score_baseline(study: Study, name: str, preset: str | None = None) -> Scored:
    bench = study.bench_under(preset or study.settings.preset)
    rows, excuses = bench.table[bench.table.split == "test"], {}
    if name == "blind":
        unlearnt = bench.infeasible[bench.infeasible.split == "train"]
        excuses = {(r.task, r.context_seconds): f"no training samples: {r.reason}" for r in unlearnt.itertuples()}
        rows = rows[~pd.MultiIndex.from_frame(rows[CELL]).isin(list(excuses))]
    outputs = [collect(BASELINES[name](bench), bench, rows, 4, record=False)] if len(rows) else []
    return scored_cells(study, bench, name, outputs, excuses, "no network")


def score_trained(study: Study, name: str, shuffle: bool = False) -> Scored:
    """With `shuffle`, each sample gets the signal of another in its cell."""
    return score_job(study, retrieval_job(study, name), shuffle)


def score_job(study: Study, job: Job, shuffle: bool = False) -> Scored:
    label = _label(job, shuffle)
    if not is_trained(study, job):
        return scored_cells(
            study, job.bench, label, [], dict.fromkeys(cells_of(job.bench), why_untrained(study, job)), ""
        )
    stored = checkpoint_settings(study, job.name)
    results, predictions = scored_cells(study, job.bench, label, *answer_cells(study, job, shuffle), model_size(stored))
    settings, seconds = stored["config"]["training"], results.context_seconds
    taken = np.where(seconds > LONG_SECONDS, settings["long_samples"], settings["samples"])
    learnt = np.minimum(taken, job.bench.settings["sizes"]["train"]) * seconds.isin(stored["contexts"])
    return Scored(results.assign(n_train=learnt.astype("Int64")), predictions)


def answer_cells(study: Study, job: Job, shuffle: bool = False) -> tuple[list[pd.DataFrame], dict[Cell, str]]:
    """A checkpoint's outputs for each cell of test samples, and why any cell has none."""
    bench, config, label = job.bench, job.config, _label(job, shuffle)
    stored, load, code = checkpoint_settings(study, job.name), _loader(study, job), source_digest(*_MODEL_CODE)
    excuses = dict.fromkeys(cells_of(bench), OVER_BUDGET)
    offered = set() if study.from_run else set(chosen_rows(bench, config, "train").context_seconds)
    outputs = []
    for cell, rows in progress(chosen_rows(bench, config, "test").groupby(CELL), desc=f"Scoring {label}"):
        ids = list(rows.id)
        shown = [job.predicted_timelines[i] for i in ids] if job.predicted_timelines else []
        key = digest(stored, config.scoring.model_dump(), bench._fingerprint(ids), code, *shown)
        path = study.build / "predictions" / label / f"{key}.parquet"
        if cell[1] in offered and cell[1] not in stored["contexts"]:
            excuses[cell] = "out of memory in training"
            continue
        if shuffle and len(ids) < 2:
            excuses[cell] = "one sample cannot be shuffled"
            continue
        if not path.exists():
            model = shuffled(load(), bench, ids) if shuffle else load()
            answered = _collect_within_memory(model, bench, rows, batch_size(config.scoring, cell[1]))
            if answered is None:
                excuses[cell] = "out of memory"
                continue
            with atomic(path) as temporary:
                answered.to_parquet(temporary)
        del excuses[cell]
        outputs.append(pd.read_parquet(path))
    return outputs, excuses


def describe_checkpoints(trained: Mapping[str, dict[str, Any]]) -> str:
    lines = [
        f"{name}: {model_size(stored)}; {stored['samples']:,} training samples" for name, stored in trained.items()
    ]
    return "\n".join(lines) or "Nothing was trained; the table of scores says why."


def model_size(stored: dict[str, Any]) -> str:
    backbone = stored["config"]["backbone"]
    origin = "scaled-down built-in model" if backbone == BUILTIN else backbone.rstrip("/").rsplit("/", 1)[-1]
    return f"{origin}, {stored['parameters'] / 1e6:,.2f} M parameters"


def _label(job: Job, shuffle: bool) -> str:
    return "segmenter-lm" if job.predicted_timelines else job.name + "-shuffled" * shuffle


def _loader(study: Study, job: Job) -> Callable[[], Model]:
    @cache
    def load() -> Model:
        from tsh.models.checkpoint import load_reader  # torch is needed only if a cell is missing

        reader = load_reader(checkpoint_folder(study, job.name), job.bench)
        reader.network.settings = reader.network.settings.model_copy(update={"scoring": job.config.scoring})
        predicted = job.predicted_timelines
        return replace(reader, timeline_of=lambda problem: predicted[problem.id]) if predicted else reader

    return load


def _collect_within_memory(model: Model, bench: Benchmark, rows: pd.DataFrame, size: int) -> pd.DataFrame | None:
    from tsh.models.network import out_of_memory

    while size:
        try:
            return collect(model, bench, rows, size, record=False)
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
        size //= 2
    return None


def cells_of(bench: Benchmark) -> list[Cell]:
    return list(bench.table[CELL].drop_duplicates().itertuples(index=False, name=None))


def scored_cells(
    study: Study, bench: Benchmark, label: str, outputs: list[pd.DataFrame], excuses: dict[Cell, str], size: str
) -> Scored:
    predictions = scored(bench, pd.concat(outputs)) if outputs else None
    if predictions is not None:
        study.save_outputs(predictions, label if bench is study.bench else f"{label}-{bench.settings['preset']}")
    results = result_rows(label, bench, predictions, excuses)
    return Scored(
        results.assign(dataset=bench.cohort.name, model_size=size, n_train=pd.NA).astype({"n_train": "Int64"}),
        predictions,
    )
