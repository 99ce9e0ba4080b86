"""A run's scaling analyses: compression, the needle's place, cost, and the paper's claims."""

from math import ceil

import pandas as pd

from tsh._files import digest
from tsh.analysis.claims import claims_table
from tsh.analysis.classification import interval
from tsh.analysis.cost import fit_cost, measure_cost
from tsh.analysis.needles import needle_results
from tsh.analysis.published import published_facts
from tsh.analysis.retrieval import task_means
from tsh.benchmark.sample import CLASSIFICATION_RATE
from tsh.models.config import FlamingoShape, ModelConfig
from tsh.report.checkpoints import Job, gpu_count, train_chains
from tsh.report.classification import Classified, classify, scores_of, window_job
from tsh.report.results import score_job
from tsh.report.settings import READERS, changed, load_settings
from tsh.report.study import Study, cached_table, source_digest

_QWEN_GB = 6.2  # 1.54 billion weights of four bytes
_COLUMNS = ["kind", "varied", "context_seconds", "latents", "ratio", "n", "score", "ci_low", "ci_high", "stitched"]


def compression(config: ModelConfig, seconds: float, rate: float) -> float:
    """Patches for each latent."""
    assert isinstance(config.encoder, FlamingoShape)
    return ceil(seconds * rate / config.encoder.patch) / config.encoder.latents


def compression_results(study: Study, retrieval: pd.DataFrame, done: list[Classified]) -> pd.DataFrame:
    """Flamingo's score against compression: first as the length varies, then as the latents do at one length."""
    settings = study.settings
    rows = _retrieval_rows(study, "length", settings.flamingo, retrieval[retrieval.model == "flamingo"])
    for one in (one for one in done if one.model == "flamingo"):
        rows += _classification_rows(study, "length", settings.classifier("flamingo"), one)
    pairs = sweep_jobs(study)
    train_chains(study, [[job] for jobs in zip(*pairs, strict=True) for job in jobs])
    for finding, naming in pairs:
        rows += _retrieval_rows(study, "latents", finding.config, score_job(study, finding).results)
        rows += _classification_rows(study, "latents", naming.config, classify(study, naming, "flamingo"))
    return pd.DataFrame(rows, columns=_COLUMNS)


def needle_table(study: Study, retrieval: pd.DataFrame) -> pd.DataFrame:
    """From the outputs that scoring has just saved."""
    models = retrieval[retrieval.status == "ok"].model.unique()
    saved = {model: pd.read_parquet(study.build / "predictions" / f"{model}.parquet") for model in models}
    return needle_results(study.bench, saved)


def cost_results(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Measurements at the paper's layer sizes, whatever the profile, and the fits to them."""
    full, cost = load_settings("full"), study.settings.cost
    shapes = {name: full.model(name).encoder for name in READERS}
    code = source_digest("analysis/cost.py", "models/layers.py", "models/flamingo.py", "models/itformer.py")
    path = study.build / "cost" / f"{digest(shapes, cost, code, gpu_count())}.parquet"
    measured = cached_table(path, lambda: measure_cost(shapes, cost.contexts, cost.training_longest))
    fits = fit_cost(measured, full.itformer.training.batch, published_facts()["card_gb"] - _QWEN_GB)
    return measured, fits.assign(outgrows_at_seconds=fits.outgrows_at_seconds.where(fits.encoder == "itformer"))


def claims(study: Study, retrieval: pd.DataFrame, done: list[Classified]) -> pd.DataFrame:
    natural = [one for one in done if one.predictions is not None and not one.predictions.stitched.any()]
    f1 = {(one.model, one.seconds): scores_of(study, one).macro_f1 for one in natural}
    config, lengths = study.settings.classifier("flamingo"), study.settings.classification.contexts
    return claims_table(retrieval, f1, {s: compression(config, s, CLASSIFICATION_RATE) for s in lengths})


def sweep_jobs(study: Study) -> list[tuple[Job, Job]]:
    """For each number of latents, a retrieval model and a classifier, trained at the sweep's length alone."""
    settings, seconds = study.settings, study.settings.sweep.seconds
    if not settings.sweep.latents:
        return []
    bench, pairs = study.retrieval("sweep-samples", contexts=[seconds]), []
    for latents in settings.sweep.latents:
        finding, naming = (
            changed(c, {"encoder": {"latents": latents}}) for c in (settings.flamingo, settings.classifier("flamingo"))
        )
        pairs.append(
            (
                Job(f"sweep-retrieve-{latents}", finding, bench, "sweep-samples"),
                window_job(study, f"sweep-classify-{latents}", naming, seconds),
            )
        )
    return pairs


def _retrieval_rows(study: Study, varied: str, config: ModelConfig, results: pd.DataFrame) -> list[tuple]:
    return [
        (
            "retrieval",
            varied,
            *_sizes(config, r.context_seconds, study.cohort.rate),
            r.n,
            r.accuracy,
            r.ci_low,
            r.ci_high,
            r.stitched,
        )
        for r in task_means(results).itertuples()
    ]


def _classification_rows(study: Study, varied: str, config: ModelConfig, one: Classified) -> list[tuple]:
    if one.predictions is None:
        return []
    sizes, scores = _sizes(config, one.seconds, CLASSIFICATION_RATE), interval(scores_of(study, one).macro_f1)
    return [("classification", varied, *sizes, len(one.predictions), *scores, one.predictions.stitched.mean())]


def _sizes(config: ModelConfig, seconds: float, rate: float) -> tuple[float, int, float]:
    assert isinstance(config.encoder, FlamingoShape)
    return seconds, config.encoder.latents, compression(config, seconds, rate)
