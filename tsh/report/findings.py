"""What each notebook found, in sentences computed from its results. The PDF prints the same ones."""

from collections.abc import Iterable

import pandas as pd

from tsh.analysis.claims import FAILS, HOLDS
from tsh.analysis.retrieval import task_means
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL, wilson
from tsh.data.cohort import Cohort
from tsh.report.style import length_name, task_name

_SHORTCUTS = ["question", "background", "count"]


def data(cohort: Cohort, contexts: list[float]) -> str:
    bouts = cohort.bouts
    beyond = _listed(length_name(seconds) for seconds in contexts if seconds > bouts.seconds.max())
    return (
        f"{len(cohort.participants)} people give {bouts.seconds.sum() / 3600:.1f} labelled hours of "
        f"{bouts.activity.nunique()} activities. The median bout lasts {bouts.seconds.median():,.0f} s, "
        f"and the longest {bouts.seconds.max():,.0f} s. "
    ) + (f"No bout fills a context of {beyond}." if beyond else "Some bout fills every context of this run.")


def insertion(results: pd.DataFrame, naming: pd.DataFrame) -> str:
    def aucs(rows: pd.DataFrame) -> str:
        best = rows.sort_values("auc").groupby("context_seconds").tail(1).sort_values("context_seconds").itertuples()
        return _listed(f"{r.auc:.2f} ({r.ci_low:.2f} to {r.ci_high:.2f}) at {r.context_seconds:g} s" for r in best)

    ok = results[results.status == "ok"]
    paper, seamless = ok[ok.method == "paper"], ok[ok.method == "seamless"]
    named = naming.pivot(index="context_seconds", columns="method", values="accuracy").dropna()
    changes = _listed(f"{100 * (r.seamless - r.paper):+.1f} points at {r.Index:g} s" for r in named.itertuples())
    return _sentences(
        ("The paper's detector has an AUC of {} on the paper's insertion.", aucs(paper[paper.detector == "flattened"])),
        ("Our strongest has {}.", aucs(paper)),
        ("On the seamless insertion the strongest has {}.", aucs(seamless)),
        ("Going from the one insertion to the other changes how often a needle is named rightly by {}.", changes),
    )


def tasks(bench: Benchmark) -> str:
    shares = bench.table.groupby("context_seconds").stitched.mean()
    stitched = _listed(f"{share:.0%} at {length_name(seconds)}" for seconds, share in shares.items())
    return (
        f"The benchmark has {len(bench):,} samples, and {len(bench.infeasible)} cells could not be built. "
        f"The share of stitched samples is {stitched}."
    )


def reader(name: str, results: pd.DataFrame, blind: pd.DataFrame, gain: pd.DataFrame) -> str:
    """`blind` is taken on the same cells, weighted alike."""
    ok = results[results.status == "ok"]
    reference = ok[[*CELL, "n"]].merge(blind[[*CELL, "accuracy"]]).dropna()
    reads = _listed(
        f"{100 * r.gain:.1f} points ({100 * r.ci_low:.1f} to {100 * r.ci_high:.1f}) at {length_name(r.context_seconds)}"
        for r in gain[gain.ci_low > 0].itertuples()
    )
    return _sentences(
        (f"{name} is right on {{}}.", _pooled(ok)),
        ("Never seeing the signal scores {} on the same cells.", len(reference) and f"{_share(reference):.1%}"),
        ("Its own signal, in place of another's, gains it {}.", reads),
        ("At no length can it be told from a model that ignores its signal.", len(gain) and not reads),
    )


def accuracies(results: pd.DataFrame) -> str:
    """Of each model, under each preset: overall, at its worst and best lengths, and in its worst task."""
    sentences = []
    for (model, preset), own in results[results.status == "ok"].groupby(["model", "preset"], sort=False):
        means, by_task = task_means(own).sort_values("accuracy"), own.groupby("task").apply(_share)
        ends = (f"{r.accuracy:.1%} at {length_name(r.context_seconds)}" for r in means.iloc[[0, -1]].itertuples())
        spread = f"from {' to '.join(ends)}, and " * (len(means) > 1)
        sentences.append(
            f"{model.capitalize()}{f', on the {preset} preset,' * (results.preset.nunique() > 1)} is right on "
            f"{_pooled(own)}: {spread}least in {task_name(by_task.idxmin()).lower()} ({by_task.min():.1%})."
        )
    return " ".join(sentences) or "No cell has a score."


def classification(results: pd.DataFrame) -> str:
    natural = results[(results.status == "ok") & results.stitched.eq(False) & (results.model != "majority")]
    clauses = (
        f"{model} has "
        + _listed(
            f"{100 * r.macro_f1:.1f} ({100 * r.macro_f1_low:.0f} to {100 * r.macro_f1_high:.0f}) "
            f"at {length_name(r.context_seconds)}"
            for r in own.itertuples()
        )
        for model, own in natural.groupby("model", sort=False)
    )
    return _sentences(("In macro-F1 on natural windows, {}.", "; ".join(clauses)))


def audit(results: pd.DataFrame) -> str:
    sentences = []
    for preset, own in results.groupby("preset", sort=False):
        gains = 100 * own.pivot_table("gain", "task", "view")
        mean, views = gains.loc["mean"], gains.drop("mean")[_SHORTCUTS].stack()
        best, (task, view) = mean[_SHORTCUTS].idxmax(), views.idxmax()
        sentences.append(
            f"On the {preset} preset, the best view without positions ({best}) gains {mean[best]:.1f} points on the "
            f"best constant answer, on average over tasks and lengths; the largest gain in one task is "
            f"{views.max():.1f} ({view}, in {task_name(task).lower()}). Knowing the needles' positions gains "
            f"{mean['positions']:.1f}, against {mean['random needle']:.1f} for picking one at random."
        )
    return " ".join(sentences)


def claims(table: pd.DataFrame) -> str:
    holding, failing = ((table.verdict == verdict).sum() for verdict in (HOLDS, FAILS))
    return (
        f"Of {len(table)} claims, this run supports {holding}, contradicts {failing}, and cannot tell "
        f"{len(table) - holding - failing}. "
        f"The thesis that classification and retrieval diverge with length {table.verdict.iloc[-1]}."
    )


def _share(cells: pd.DataFrame) -> float:
    return float((cells.accuracy * cells.n).sum() / cells.n.sum())


def _pooled(cells: pd.DataFrame) -> str:
    if cells.empty:
        return ""
    low, high = wilson(_share(cells), int(cells.n.sum()))
    return f"{_share(cells):.1%} of {cells.n.sum():,} test samples ({100 * low:.1f} to {100 * high:.1f})"


def _sentences(*parts: tuple[str, object]) -> str:
    """Those whose value this run has."""
    return " ".join(text.format(value) for text, value in parts if value) or "This run has no score to report."


def _listed(items: Iterable[str]) -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} and {last}" if first else last
