"""A run's tests of insertion and its audit of both presets, and their printed tables."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from tsh._files import digest
from tsh.analysis.audit import audit, audit_results
from tsh.analysis.insertion import detection, detector_scores, recognition
from tsh.analysis.retrieval import task_means
from tsh.report.study import Study, cached_table, source_digest
from tsh.report.style import task_name
from tsh.report.tables import percent, wide
from tsh.tasks.task import PRESETS


def insertion_results(study: Study) -> pd.DataFrame:
    """The contents of insertion.csv."""
    plan = study.settings.insertion
    return detection(_insertion_test(study, detector_scores, plan.contexts, plan.train, plan.test), plan.train)


def naming_results(study: Study) -> pd.DataFrame:
    plan = study.settings.insertion
    return _insertion_test(study, recognition, plan.naming_contexts, plan.train, plan.train)


def _insertion_test(study: Study, test: Callable[..., pd.DataFrame], *arguments: Any) -> pd.DataFrame:
    code = source_digest("haystack/*.py", "analysis/insertion.py", "analysis/detectors.py", "models/classifiers.py")
    key = digest(study.cohort.hash, arguments, study.settings.seed, code)
    path = study.build / "predictions" / f"insertion-{test.__name__}" / f"{key}.parquet"
    return cached_table(path, lambda: test(study.cohort, *arguments, study.settings.seed))


def audit_table(study: Study) -> pd.DataFrame:
    """The contents of audit.csv."""
    tables = {}
    for preset in PRESETS:
        bench = study.retrieval(
            f"audit-{preset}", preset, sizes=dict.fromkeys(("train", "test"), study.settings.audit_samples)
        )
        key = digest(bench._fingerprint(bench.table.id), source_digest("analysis/audit.py"))
        path = study.build / "predictions" / f"audit-{preset}" / f"{key}.parquet"
        tables[preset] = audit_results(cached_table(path, lambda bench=bench: audit(bench)))  # type: ignore[misc]
    return pd.concat(tables, names=["preset"]).reset_index("preset")


def audit_means(results: pd.DataFrame) -> pd.DataFrame:
    """The constant's accuracy, and each view's gain over it, in points."""
    cells = []
    for r in results[results.task == "mean"].itertuples():
        if r.view == "constant":
            cells.append((r.preset, r.view, r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high)))
        else:
            gain = f"{100 * r.gain:.1f} ± {100 * (r.gain_high - r.gain):.1f}".replace("-", "−")
            cells.append((r.preset, f"gain: {r.view}", r.context_seconds, gain))
    return wide(cells, "View").rename(columns={"Model": "Preset"})


def preset_means(results: pd.DataFrame) -> pd.DataFrame:
    cells = [
        (r.model, preset, r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high))
        for preset, own in results.groupby("preset", sort=False)
        for r in task_means(own).itertuples()
    ]
    return wide(cells, "Preset")


def preset_tasks(results: pd.DataFrame) -> pd.DataFrame:
    """The segmenter's cells under each preset."""
    rows = results.query("model == 'segmenter' and status == 'ok'").itertuples()
    cells = [(r.preset, task_name(r.task), r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high)) for r in rows]
    return wide(cells, "Task").rename(columns={"Model": "Preset"})


def naming_table(naming: pd.DataFrame) -> pd.DataFrame:
    cells = [
        (
            r.method,
            "% named",
            r.context_seconds,
            percent(r.accuracy, r.ci_low, r.ci_high) if r.status == "ok" else r.status,
        )
        for r in naming.itertuples()
    ]
    return wide(cells, "Score").drop(columns="Score").rename(columns={"Model": "Needle"})
