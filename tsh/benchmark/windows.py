"""The classification benchmark of appendix A: windows labelled by majority, as indices into a cohort."""

import json
from collections.abc import Iterator, Mapping
from random import Random
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from tsh._errors import InputError
from tsh._files import digest
from tsh.benchmark.sample import CLASSIFICATION
from tsh.benchmark.store import SCHEMA, Benchmark, infeasible_table
from tsh.data.cohort import SPLITS, Cohort
from tsh.haystack.pool import Pool, samples_in
from tsh.haystack.recipe import Recipe
from tsh.haystack.timeline import Span

MAJORITY = 0.6
_QUESTION = "Which activity fills most of this recording? Choose from: {}."


class Index(NamedTuple):
    windows: pd.DataFrame  # row, split, activity: those with a majority
    by_authors_rule: int  # at least 60% labelled, and 60% of that one activity


def index_windows(cohort: Cohort, seconds: float) -> Index:
    """Cut every recording into windows that do not overlap. No signal is read."""
    n, runs = window_rows(cohort, seconds), pd.DataFrame(cohort._runs)
    recordings = runs.groupby("recording").agg(stop=("stop", "max"), participant=("participant", "first"))
    starts = [np.arange(first, stop - n + 1, n) for first, stop in recordings.stop.items()]
    split_of = {person: SPLITS.index(split) for split, people in cohort.splits.items() for person in people}
    splits = np.repeat(recordings.participant.map(split_of).to_numpy(), [len(rows) for rows in starts])
    rows, edges = np.concatenate(starts), np.r_[0, runs.stop]
    labelled, most, label = (np.zeros(len(rows), dtype=int) for _ in range(3))
    for code, activity in enumerate(cohort.activities):
        so_far = np.r_[0, ((runs.stop - runs.start) * (runs.activity == activity)).cumsum()]
        covered = np.rint(np.interp(rows + n, edges, so_far) - np.interp(rows, edges, so_far)).astype(int)
        label[covered > most] = code
        labelled, most = labelled + covered, np.maximum(most, covered)
    enough = samples_in(MAJORITY, n)
    windows = pd.DataFrame(
        {
            "row": rows,
            "split": pd.Categorical.from_codes(splits, SPLITS),
            "activity": pd.Categorical.from_codes(label, cohort.activities),
        }
    )
    return Index(windows[most >= enough], int(((labelled >= enough) & (most >= MAJORITY * labelled - 1e-9)).sum()))


def classification_benchmark(
    cohort: Cohort, seconds: float, sizes: Mapping[str, int], stitched_sizes: Mapping[str, int], seed: int
) -> Benchmark:
    """At most `sizes[split]` windows, in random order.

    If some split has natural windows of fewer than half the activities, the whole length is stitched instead.
    """
    natural, n = index_windows(cohort, seconds).windows, window_rows(cohort, seconds)
    present = natural.groupby("split", observed=False).activity.nunique()
    stitch = bool(2 * present.min() < cohort.bouts.activity.nunique())
    question, rows = _QUESTION.format(", ".join(cohort.activities)), []
    for split in SPLITS:
        if not cohort.bouts.participant.isin(cohort.splits[split]).any():
            raise InputError(f"Classification needs a labelled participant in the {split} split. Give more people.")
        if stitch:
            windows = _stitched(cohort, split, n, stitched_sizes[split], Random(f"{seed}/{seconds!r}/{split}"))
        else:
            pool = natural[natural.split == split]
            picked = pool.sample(min(sizes[split], len(pool)), random_state=seed)
            windows = ((w.activity, [(w.row, w.row + n)]) for w in picked.itertuples())
        for index, (activity, pieces) in enumerate(windows):
            recipe, name = Recipe(pieces, []), "w" + digest(cohort.hash, pieces, index)[:15]
            stored = json.dumps([{}, pieces, []])
            rows.append((name, CLASSIFICATION, split, seconds, question, activity, stitch, recipe.repeated, stored))
    table = pa.table(list(map(list, zip(*rows, strict=True))), schema=SCHEMA)
    settings = {"contexts": [seconds], "seed": seed, "difficulty": {}, "preset": "paper"}
    return Benchmark(cohort, settings, infeasible_table([]), table)


def window_rows(cohort: Cohort, seconds: float) -> int:
    return max(1, round(seconds * cohort.rate))


def _stitched(cohort: Cohort, split: str, n: int, count: int, rng: Random) -> Iterator[tuple[str, list[Span]]]:
    """Each from one person's bouts, so that intervals can still resample people. Activities take turns."""
    pools = [Pool(cohort, split, only=person) for person in cohort.splits[split]]
    activities = sorted({activity for pool in pools for activity in pool.activities})
    for index in range(count):
        activity = activities[index % len(activities)]
        pool = rng.choice([pool for pool in pools if activity in pool.activities])
        others = [other for other in pool.activities if other != activity]
        majority = rng.randint(samples_in(MAJORITY, n), n) if others else n
        before = rng.randint(0, n - majority)
        first, last = rng.choices(others or [activity], k=2)
        parts = (first, before), (activity, majority), (last, n - majority - before)
        yield activity, [piece for name, length in parts if length for piece in pool.crop(rng, name, length)]
