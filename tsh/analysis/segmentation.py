"""How predicted timelines differ from true ones, needle by needle."""

from collections.abc import Sequence

import pandas as pd

from tsh.answers.scoring import MIN_IOU
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import wilson
from tsh.haystack.timeline import Segment, activity_at, labels_of

FATES = ("found", "wrong boundaries", "wrong activity", "missed")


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


def needle_fates(bench: Benchmark, outputs: pd.DataFrame) -> pd.DataFrame:
    """A row for each true needle. `outputs` has id, the predicted timeline, and each true needle's `named` activity."""
    regime_of = {activity: name for name, members in bench.cohort.regimes.items() for activity in members}
    rows = []
    for sample_id, predicted, names in zip(outputs.id, outputs.timeline, outputs.named, strict=True):
        sample = bench[sample_id]
        states = labels_of(bench.cohort, sample._recipe.background)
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
