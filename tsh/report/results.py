"""Scores a run's models on its test samples. Trained models' outputs are kept cell by cell, so scoring resumes."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import pandas as pd

from tsh._files import atomic, digest, progress, read_json
from tsh.analysis.retrieval import Cell, result_rows, shuffled
from tsh.benchmark.evaluate import CELL, Model, collect, scored
from tsh.models import baselines
from tsh.models.config import BUILTIN, batch_size
from tsh.models.examples import chosen_rows
from tsh.report.checkpoints import checkpoint_folder, is_trained
from tsh.report.study import Study

NOTEBOOK_OF = {"flamingo": "05_flamingo", "itformer": "06_itformer", "oracle": "07_oracle"}
BASELINES = {"chance": baselines.chance, "blind": baselines.blind, "solver": baselines.solver}


class Scored(NamedTuple):
    results: pd.DataFrame  # a row a cell
    predictions: pd.DataFrame | None  # a row a sample


def all_results(study: Study) -> pd.DataFrame:
    """The contents of retrieval.csv. Nothing is trained here."""
    tables = [score_baseline(study, name).results for name in BASELINES]
    for name in study.settings.train:
        ready = is_trained(study, name)
        for shuffle in (False,) if name.startswith("oracle") else (False, True):
            tables.append(score_trained(study, name, shuffle).results if ready else _untrained(study, name, shuffle))
    return pd.concat(tables, ignore_index=True)


def score_baseline(study: Study, name: str) -> Scored:
    bench = study.bench
    rows, excuses = bench.table[bench.table.split == "test"], {}
    if name == "blind":
        unlearnt = bench.infeasible[bench.infeasible.split == "train"]
        excuses = {(r.task, r.context_seconds): f"no training samples: {r.reason}" for r in unlearnt.itertuples()}
        rows = rows[~pd.MultiIndex.from_frame(rows[CELL]).isin(list(excuses))]
    outputs = [collect(BASELINES[name](bench), bench, rows, 4, record=False)] if len(rows) else []
    return _scored(study, name, outputs, excuses, "no network")


def score_trained(study: Study, name: str, shuffle: bool = False) -> Scored:
    """With `shuffle`, each sample gets the signal of another in its cell."""
    bench, config, label = study.bench, study.settings.model(name), name + "-shuffled" * shuffle
    stored, load = checkpoint_settings(study, name), _loader(study, name)
    excuses = dict.fromkeys(_cells(study), "outside the profile's budget")
    outputs = []
    for cell, rows in progress(chosen_rows(bench, config, "test").groupby(CELL), desc=f"Scoring {label}"):
        ids = list(rows.id)
        key = digest(stored, config.scoring.model_dump(), bench._fingerprint(ids))
        path = study.build / "predictions" / label / f"{key}.parquet"
        if shuffle and len(ids) < 2:
            excuses[cell] = "one sample cannot be shuffled"
            continue
        if not path.exists():
            model = shuffled(load(), bench, ids) if shuffle else load()
            answered = _collect_within_memory(model, study, rows, batch_size(config.scoring, cell[1]))
            if answered is None:
                excuses[cell] = "out of memory"
                continue
            with atomic(path) as temporary:
                answered.to_parquet(temporary)
        del excuses[cell]
        outputs.append(pd.read_parquet(path))
    return _scored(study, label, outputs, excuses, model_size(stored))


def checkpoint_settings(study: Study, name: str) -> dict[str, Any]:
    return read_json(checkpoint_folder(study, name) / "settings.json")


def model_size(stored: dict[str, Any]) -> str:
    backbone = stored["config"]["backbone"]
    origin = "scaled-down built-in model" if backbone == BUILTIN else backbone.rstrip("/").rsplit("/", 1)[-1]
    return f"{origin}, {stored['parameters'] / 1e6:,.2f} M parameters"


def _loader(study: Study, name: str) -> Callable[[], Model]:
    @cache
    def load() -> Model:
        from tsh.models.checkpoint import load_reader  # torch is needed only if a cell is missing

        reader = load_reader(checkpoint_folder(study, name), study.bench)
        scoring = study.settings.model(name).scoring
        reader.network.settings = reader.network.settings.model_copy(update={"scoring": scoring})
        return reader

    return load


def _collect_within_memory(model: Model, study: Study, rows: pd.DataFrame, size: int) -> pd.DataFrame | None:
    from tsh.models.network import out_of_memory

    while size:
        try:
            return collect(model, study.bench, rows, size, record=False)
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
        size //= 2
    return None


def _cells(study: Study) -> list[Cell]:
    return [(task, seconds) for task in study.settings.tasks for seconds in study.settings.contexts]


def _untrained(study: Study, name: str, shuffle: bool) -> pd.DataFrame:
    excuse = f"not trained: run make {NOTEBOOK_OF[name.removesuffix('-untagged')]}"
    return _scored(study, name + "-shuffled" * shuffle, [], dict.fromkeys(_cells(study), excuse), "not trained").results


def _scored(study: Study, label: str, outputs: list[pd.DataFrame], excuses: dict[Cell, str], size: str) -> Scored:
    predictions = scored(study.bench, pd.concat(outputs)) if outputs else None
    if predictions is not None:
        study.save_outputs(predictions, label)
    results = result_rows(label, study.bench, predictions, excuses)
    return Scored(results.assign(dataset=study.settings.dataset, model_size=size), predictions)
