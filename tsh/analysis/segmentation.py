"""How predicted timelines differ from true ones, needle by needle."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from tsh._files import progress
from tsh.answers.scoring import MIN_IOU
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import wilson
from tsh.haystack.timeline import Segment, activity_at, labels_of

FATES = ("found", "wrong boundaries", "wrong activity", "missed")


def segment_test_samples(segmenter: Any, bench: Benchmark) -> pd.DataFrame:
    """For each: the likeliest timeline, and what its true needles are `named` when their boundaries are given."""
    rows = []
    for sample in map(bench.__getitem__, progress(bench.rows_of("test").id, desc="Segmenting")):
        evidence, needles = segmenter.model.evidence(sample.problem), [s[1:3] for s in sample.timeline if s.inserted]
        named = segmenter.model.name(evidence, needles) if needles else []
        rows.append((sample.id, json.dumps(segmenter.model.timeline(evidence)), named))
    return pd.DataFrame(rows, columns=["id", "timeline", "named"])


def read_timelines(segmented: pd.DataFrame) -> dict[str, list[Segment]]:
    timelines = ([Segment(*part) for part in json.loads(text)] for text in segmented.timeline)
    return dict(zip(segmented.id, timelines, strict=True))


def fate(needle: Segment, predicted: Sequence[Segment]) -> str:
    """Judged by the predicted needle that overlaps it best. A wrong activity outranks wrong boundaries."""

    def iou(other: Segment) -> float:
        overlap = min(needle.stop, other.stop) - max(needle.start, other.start)
        return overlap / (max(needle.stop, other.stop) - min(needle.start, other.start))

    match = max((segment for segment in predicted if segment.inserted), key=iou, default=None)
    if match is None or iou(match) <= 0:
        return "missed"
    if match.activity != needle.activity:
        return "wrong activity"
    return "found" if iou(match) >= MIN_IOU else "wrong boundaries"


def needle_fates(bench: Benchmark, segmented: pd.DataFrame) -> pd.DataFrame:
    """A row for each true needle, from the table of `segment_test_samples`."""
    regime_of = {activity: name for name, members in bench.cohort.regimes.items() for activity in members}
    rows = []
    for (sample_id, predicted), names in zip(read_timelines(segmented).items(), segmented.named, strict=True):
        sample = bench[sample_id]
        states = labels_of(bench.cohort, sample.recipe.background)
        for needle, name in zip((s for s in sample.timeline if s.inserted), names, strict=True):
            own, under = (regime_of.get(str(a), "other") for a in (needle.activity, activity_at(states, needle.start)))
            rows.append((sample.context_seconds, f"{own} in {under}", fate(needle, predicted), name == needle.activity))
    return pd.DataFrame(rows, columns=["context_seconds", "regimes", "fate", "named"])


def fate_shares(fates: pd.DataFrame) -> pd.DataFrame:
    """For each length and pair of regimes, and for `all` pairs. `named` is the accuracy with boundaries given."""
    rows = pd.concat([fates.assign(regimes="all"), fates.sort_values("regimes")])
    rows = rows.assign(**{name: rows.fate == name for name in FATES})
    groups = rows.groupby(["regimes", "context_seconds"], sort=False)
    table = groups[[*FATES, "named"]].mean().assign(n=groups.size())
    table["named_low"], table["named_high"] = wilson(table.named, table.n)
    return table.reset_index()
