"""A run's classifiers: the short-to-long curriculum, the baselines, and the rows of classification.csv."""

from math import ceil
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tsh._files import digest
from tsh._process import in_own_process
from tsh.analysis.classification import confusion, interval, labelled, resampled_scores, summary
from tsh.benchmark.evaluate import collect
from tsh.benchmark.load import load_benchmark
from tsh.benchmark.sample import CLASSIFICATION, CLASSIFICATION_RATE
from tsh.models import classifiers
from tsh.models.config import FlamingoShape, ModelConfig
from tsh.report.checkpoints import OVER_BUDGET, Job, checkpoint_folder, checkpoint_settings, is_trained, why_untrained
from tsh.report.own_model import OWN_SIZE, failure, own_name, own_outputs
from tsh.report.results import answer_cells, model_size
from tsh.report.settings import changed
from tsh.report.study import Study, cached_table, source_digest, windows_folder

BASELINES = {"majority": classifiers.majority, "xgboost": classifiers.feature_trees}
_COLUMNS = [
    *("model", "context_seconds", "n", "macro_f1", "balanced_accuracy", "macro_f1_low", "macro_f1_high"),
    *("balanced_accuracy_low", "balanced_accuracy_high", "classes", "stitched", "dataset", "model_size", "status"),
]


class Classified(NamedTuple):
    """One model at one length."""

    model: str
    seconds: float
    size: str
    status: str
    predictions: pd.DataFrame | None = None


def window_job(study: Study, name: str, config: ModelConfig, seconds: float) -> Job:
    """Flamingo's table of positions gets a trainable row for every patch of this length."""
    if isinstance(config.encoder, FlamingoShape):
        config = changed(config, {"encoder": {"positions": ceil(seconds * CLASSIFICATION_RATE / config.encoder.patch)}})
    return Job(name, config, study.windows(seconds), windows_folder(seconds))


def curriculum(study: Study, model: str) -> list[Job]:
    """A job for each length within the budget, shortest first; each starts from the one before."""
    config, jobs = study.settings.classifier(model), []
    for seconds in (s for s in study.settings.classification.contexts if s <= config.longest):
        jobs.append(window_job(study, f"classify-{model}-{seconds:g}s", config, seconds))
        config = changed(config, {"training": {"init": str(checkpoint_folder(study, jobs[-1].name))}})
    return jobs


def classify_all(study: Study) -> list[Classified]:
    """Every classifier at every length. Nothing is trained but the baselines."""
    lengths = study.settings.classification.contexts
    done = [_classify_by_baseline(study, name, seconds) for name in BASELINES for seconds in lengths]
    for model in study.settings.classification.models:
        jobs = curriculum(study, model)
        done += [classify(study, job, model) for job in jobs]
        done += [Classified(model, seconds, "", OVER_BUDGET) for seconds in lengths[len(jobs) :]]
    return done + [_classify_by_own(study, seconds) for seconds in lengths if study.model]


def classify(study: Study, job: Job, model: str) -> Classified:
    (seconds,) = job.bench.settings["contexts"]
    if not is_trained(study, job):
        return Classified(model, seconds, "", why_untrained(study, job))
    outputs, excuses = answer_cells(study, job)
    size = model_size(checkpoint_settings(study, job.name))
    if excuses:
        return Classified(model, seconds, size, excuses[CLASSIFICATION, seconds])
    predictions = labelled(job.bench, outputs[0])
    study.save_outputs(predictions, job.name)
    return Classified(model, seconds, size, "ok", predictions)


def scores_of(study: Study, classified: Classified) -> pd.DataFrame:
    return resampled_scores(classified.predictions, study.cohort.activities, study.cohort.splits["test"])


def classification_results(study: Study, done: list[Classified]) -> pd.DataFrame:
    rows = []
    for one in done:
        row = {"model": one.model, "context_seconds": one.seconds, "model_size": one.size, "status": one.status}
        if (seen := one.predictions) is not None:
            row |= summary(scores_of(study, one))
            row |= {"n": len(seen), "classes": seen.answer.nunique(), "stitched": bool(seen.stitched.any())}
        rows.append(row | {"dataset": study.settings.dataset})
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"n": "Int64", "classes": "Int64"})


def per_class_results(study: Study, done: list[Classified]) -> pd.DataFrame:
    rows = []
    for one in (one for one in done if one.predictions is not None):
        scores, counts = scores_of(study, one), confusion(one.predictions, study.cohort.activities).sum(axis=1)
        rows += [(one.model, one.seconds, name, n, *interval(scores[f"f1:{name}"])) for name, n in counts.items()]
    return pd.DataFrame(rows, columns=["model", "context_seconds", "activity", "n", "f1", "ci_low", "ci_high"])


def confusion_results(study: Study, done: list[Classified]) -> pd.DataFrame:
    counts = {
        (one.model, one.seconds): confusion(one.predictions, study.cohort.activities).stack()
        for one in done
        if one.predictions is not None
    }
    return pd.concat(counts, names=["model", "context_seconds", "gold", "predicted"]).reset_index(name="n")


def _classify_by_own(study: Study, seconds: float) -> Classified:
    windows, name = study.windows(seconds), own_name(str(study.model))
    outputs = own_outputs(study, windows)
    if status := failure(outputs):
        return Classified(name, seconds, OWN_SIZE, status)
    return Classified(name, seconds, OWN_SIZE, "ok", labelled(windows, outputs))


def _classify_by_baseline(study: Study, name: str, seconds: float) -> Classified:
    windows = study.windows(seconds)
    key = digest(windows._fingerprint(windows.table.id), windows.settings, source_digest("models/classifiers.py"))
    path = study.build / "predictions" / f"classify-{name}-{seconds:g}s" / f"{key}.parquet"
    outputs = cached_table(path, lambda: in_own_process(_baseline_outputs, name, study.build / windows_folder(seconds)))
    return Classified(name, seconds, "no network", "ok", labelled(windows, outputs))


def _baseline_outputs(name: str, folder: Path) -> pd.DataFrame:
    windows = load_benchmark(folder)
    return collect(BASELINES[name](windows), windows, windows.table.query("split == 'test'"), 64, record=False)
