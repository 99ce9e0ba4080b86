"""From scored samples to accuracies with intervals, and to a paired test of two models."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from tsh._errors import InputError, check_kind, check_name

CELL = ["task", "context_seconds"]
OF_SEEDS = "^seed_|^shared_variance$"  # the columns from which the interval of any mean of cells follows
Predictions: TypeAlias = pd.DataFrame | Sequence[pd.DataFrame]  # several seeds are a list, or a column `seed`
_Z = 1.959964  # 95%


def summarize(predictions: Predictions, by: str | None = None) -> pd.DataFrame:
    """Accuracy with its 95% interval: in each cell, or `by` "context_seconds" or "task"."""
    rows, keys = stacked(predictions, "parsed", "correct", "lenient", "iou"), _keys(by)
    groups = rows.assign(loose=rows.lenient | (rows.iou >= 0.25)).groupby(keys, sort=False)
    table = groups.agg(
        n=("correct", "size"),
        accuracy=("correct", "mean"),
        lenient=("lenient", "mean"),
        lenient_iou25=("loose", "mean"),
        parsed=("parsed", "mean"),
    )
    if (seeds := rows.seed.nunique()) > 1:
        wide = _wide(rows).groupby(keys)
        shared = wide.apply(lambda scores: _shared_variance(scores.mean(axis=1), scores))
        table = table.assign(n=table.n // seeds, seeds=seeds, shared_variance=shared)
        table = table.join(wide.mean().add_prefix("seed_"))
    low, high = interval(table)
    table.insert(2, "ci_low", low)
    table.insert(3, "ci_high", high)
    return table.assign(**{"suite": rows.suite.iloc[0]} if "suite" in rows and len(rows) else {}).reset_index()


def compare(a: Predictions, b: Predictions, by: str | None = None) -> pd.DataFrame:
    """A paired test of two models on the same samples: a row for each cell and one for `all`, or else `by` either."""
    one, other = (_wide(stacked(predictions, "id", "correct")) for predictions in (a, b))
    ids, other_ids = (set(wide.index.get_level_values("id")) for wide in (one, other))
    if ids != other_ids:
        raise InputError(
            f"A paired test needs the same samples in both; these have {len(ids):,} and {len(other_ids):,}, and share "
            f"{len(ids & other_ids):,} ids. Score both models on one split of one benchmark."
        )
    groups = list(one.groupby(_keys(by), sort=False)) + ([] if by else [(("all", np.nan), one)])
    rows = [(*key, *_compared(own, other.loc[own.index])) for key, own in groups]
    scores = ["n", "accuracy_a", "accuracy_b", "only_a", "only_b", "difference", "ci_low", "ci_high", "p_value"]
    return pd.DataFrame(rows, columns=[*_keys(by), *scores])


def interval(table: pd.DataFrame, score: str = "accuracy") -> tuple[Any, Any]:
    """For each row: Wilson's over its samples; or, if it has the columns OF_SEEDS, one that covers the seeds too."""
    share, n = table[score].astype(float), table.n.astype(float)
    low, high = wilson(share, n)
    if "shared_variance" not in table:
        return low, high
    seeds = table.filter(regex="^seed_").astype(float)
    count = seeds.count(axis=1)
    half = half_width([(table.shared_variance.clip(lower=0) / n, np.inf), (seeds.var(axis=1) / count, count - 1)])
    return (share - half).clip(0, 1).where(half > 0, low), (share + half).clip(0, 1).where(half > 0, high)


def wilson(share: Any, n: Any) -> tuple[Any, Any]:
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * np.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


def stacked(predictions: Predictions, *needed: str) -> pd.DataFrame:
    """As one table with a column `seed`, once it is checked."""
    tables: list[Any] = list(predictions) if isinstance(predictions, list | tuple) and predictions else [predictions]
    for table in tables:
        check_kind("predictions", table, pd.DataFrame, "what tsh.evaluate returns, or a list of those")
        _check_columns(table, needed)
    seeds = [table.seed.fillna(0) if "seed" in table and len(tables) == 1 else i for i, table in enumerate(tables)]
    rows = pd.concat([table.assign(seed=seed) for table, seed in zip(tables, seeds, strict=True)], ignore_index=True)
    if "id" in rows and (again := rows.duplicated(["id", "seed"])).any():
        raise InputError(
            f"The predictions repeat the sample {rows.id[again].iloc[0]}. Take one model at a time, "
            "and give its seeds as a list of tables, or in a column `seed`."
        )
    if rows.seed.nunique() > 1 and not ("id" in rows and len(rows) == rows.id.nunique() * rows.seed.nunique()):
        raise InputError("Every seed needs the same ids. Score each on one split of one benchmark.")
    return rows


def _check_columns(predictions: pd.DataFrame, needed: Sequence[str]) -> None:
    if missing := {*CELL, *needed} - set(predictions):
        raise InputError(f"The predictions lack {', '.join(sorted(missing))}. Pass what tsh.evaluate returns.")
    for name in (name for name in (*CELL, *needed) if name not in ("id", "iou")):
        column = predictions[name]
        if (bad := column.isna() if name in CELL else ~column.isin([True, False])).any():
            raise InputError(
                f"The predictions have {column[bad].iloc[0]!r} as {name} in row {column.index[bad][0]}. "
                "Fill it in: a sample that failed counts as False."
            )


def _keys(by: str | None) -> list[str]:
    if by is not None:
        check_name("grouping", by, CELL)
    return [by] if by else CELL


def _wide(rows: pd.DataFrame) -> pd.DataFrame:
    """Whether each sample is right, with a column for each seed."""
    correct = rows.set_index([*CELL, "id"]).astype({"correct": float})
    seeds = {seed: own.correct for seed, own in correct.groupby("seed")}
    return pd.DataFrame(seeds or {0: correct.correct}).reindex(correct.index.unique())


def _compared(a: pd.DataFrame, b: pd.DataFrame) -> tuple[float, ...]:
    from scipy.optimize import brentq  # slow to import
    from scipy.stats import binom

    n, right_a, right_b = len(a), a.mean(axis=1), b.mean(axis=1)
    only_a, only_b = (right_a * (1 - right_b)).sum(), (right_b * (1 - right_a)).sum()
    lead, means = only_a - only_b, (n, right_a.mean(), right_b.mean())
    seeded = [scores for scores in (a, b) if scores.shape[1] > 1]
    parts = [(scores.mean().var() / scores.shape[1], scores.shape[1] - 1) for scores in seeded]
    if spread := sum(variance for variance, _ in parts):  # the two models' seeds count together, by Welch's rule
        parts = [(spread, spread**2 / sum(variance**2 / freedom for variance, freedom in parts))]
    parts += [(max(0, _shared_variance(right_a - right_b, *seeded)) / n, np.inf)] if seeded else []
    if sum(variance for variance, _ in parts) > 0:
        half, least = half_width(parts), 1e-12
        gap = min(abs(lead) / n, half_width(parts, least))
        p_value = brentq(lambda level: half_width(parts, level) - gap, least, 1) if gap > least else 1.0
        return *means, only_a, only_b, lead / n, max(-1, lead / n - half), min(1, lead / n + half), p_value
    # McNemar's exact test, and Bonett and Price's interval, which keeps a width when the models never differ.
    only_a, only_b = round(only_a), round(only_b)
    centre, half = lead / (n + 2), _Z * np.sqrt(only_a + only_b + 2 - lead**2 / (n + 2)) / (n + 2)
    low, high = np.clip(centre - half, -1, lead / n), np.clip(centre + half, lead / n, 1)
    return *means, only_a, only_b, lead / n, low, high, min(1, 2 * binom.cdf(min(only_a, only_b), only_a + only_b, 0.5))


def _shared_variance(values: pd.Series, *seeded: pd.DataFrame) -> float:
    """Of `values` between the samples of a cell, less the noise that the seeds of each model have left in them."""
    cells = values.groupby(CELL).ngroup().to_numpy()

    def variance(column: pd.Series) -> float:
        return np.square(column - column.groupby(cells).transform("mean")).sum() / max(1, len(cells) - cells.max() - 1)

    noises = [(s.sub(s.mean(axis=1), axis=0).apply(variance).mean(), s.shape[1]) for s in seeded]
    return variance(values) - sum(noise / (seeds - 1) for noise, seeds in noises)


def half_width(parts: list[tuple[Any, Any]], level: float = 0.05) -> Any:
    """Cochran and Cox's, from variances and their degrees of freedom. Welch's is too narrow for three seeds."""
    from scipy.stats import t

    total = sum(variance for variance, _ in parts)
    return sum(t.isf(level / 2, freedom) * variance for variance, freedom in parts) / np.sqrt(total)
