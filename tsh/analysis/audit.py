"""What can be had without solving a task. No model here sees a signal, or the activity of a needle.

A view's model is a forest that predicts which of some candidate answers will be right. Candidates are constants, such
as `No`, and pointers into the view, such as `the last needle`. Scores are lenient, which favours shortcuts.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsh._files import progress
from tsh.answers.answer import Answer
from tsh.answers.scoring import MIN_IOU, agreement
from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL, wilson
from tsh.haystack.timeline import Span, activity_at, labels_of

VIEWS = ("constant", "question", "background", "count", "random needle", "positions")
_CONSTANTS, _NEEDLES, _STATES = 48, 8, 5  # the most of each that a forest chooses among
_SIDES = {"direction": "before", "extremum": "longest", "polarity": "with"}


class _Facts(NamedTuple):
    """Of one sample. A view is its features, and whether each of its pointers is right."""

    gold: Answer
    views: dict[str, tuple[list[float], list[bool]]]
    random_needle: float  # the chance that it is right


def audit(bench: Benchmark) -> pd.DataFrame:
    """id, task, context_seconds and a column for each view: whether its model got that test sample right."""
    train = dict(list(bench.table[bench.table.split == "train"].groupby(CELL)))
    cells = []
    for cell, rows in progress(bench.table[bench.table.split == "test"].groupby(CELL, sort=False), desc="Auditing"):
        if cell in train:
            scores = _audit_cell([_facts(bench[i]) for i in train[cell].id], [_facts(bench[i]) for i in rows.id])
            cells.append(rows[["id", *CELL]].assign(**scores))
    return pd.concat(cells, ignore_index=True) if cells else pd.DataFrame(columns=["id", *CELL, *VIEWS])


def audit_results(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Each view's accuracy and its gain on the constant, paired by sample. The task `mean` pools a length."""
    long = outcomes.melt(["id", *CELL], var_name="view", value_name="right")
    long = long.merge(outcomes[["id", "constant"]]).astype({"right": float, "constant": float})
    long["gain"] = long.right - long.constant
    groups = pd.concat([long, long.assign(task="mean")]).groupby(["view", *CELL], sort=False)
    table = groups.right.agg(n="size", accuracy="mean").assign(gain=groups.gain.mean())
    table["ci_low"], table["ci_high"] = wilson(table.accuracy, table.n)
    half = 1.96 * groups.gain.sem()
    return table.assign(gain_low=table.gain - half, gain_high=table.gain + half).reset_index()


def _audit_cell(train: list[_Facts], test: list[_Facts]) -> dict[str, np.ndarray]:
    from sklearn.ensemble import ExtraTreesRegressor

    golds = [facts.gold for facts in train]
    distinct = list(dict.fromkeys(golds))
    constants = [distinct[agreement(distinct, golds).sum(axis=1).argmax()], *distinct[:_CONSTANTS]]
    known, unseen = (agreement(constants, [facts.gold for facts in part]).T for part in (train, test))
    scores = {"constant": unseen[:, 0]}
    for view in train[0].views:
        (features, hits), (new_features, new_hits) = (
            (np.array([f.views[view][0] for f in part]), np.hstack([right, [f.views[view][1] for f in part]]))
            for part, right in ((train, known), (test, unseen))
        )
        forest = ExtraTreesRegressor(30, min_samples_leaf=min(15, 1 + len(train) // 50), random_state=0)
        scores[view] = new_hits[np.arange(len(test)), forest.fit(features, hits).predict(new_features).argmax(axis=1)]
    # Where no needle is an answer, the constant stands in.
    worthwhile = np.mean([facts.random_needle for facts in train]) > known[:, 0].mean()
    scores["random needle"] = np.array([facts.random_needle for facts in test]) if worthwhile else unseen[:, 0]
    return {view: scores[view].astype(float) for view in VIEWS}


def _facts(sample: Sample) -> _Facts:
    scene, query, activities = sample.scene, sample.query, sample.cohort.activities
    gold, n = sample.definition.solve(scene, query), scene.n
    gold = replace(gold, activity=gold.activity if gold.verdict is None else None, regime=None)
    question = [
        scene.clock.start_ms,
        *(query.get(key) == name for key in ("activity", "anchor") for name in activities),
    ]
    question += [query.get("k", 0), *(query.get(slot) == value for slot, value in _SIDES.items())]
    choices = sample.definition.choices
    question += [list(choices[slot]).index(query[slot]) for slot in choices if slot not in ("k", *_SIDES)]

    states = labels_of(sample.cohort, sample.recipe.background)
    longest = sorted(states, key=lambda state: state.start - state.stop)
    held = [sum(s.stop - s.start for s in states if s.activity == name) / n for name in (*activities, None)]
    named_by_state = _padded([Answer(activity=state.activity) == gold for state in longest], _STATES)

    needles = [(s.start, s.stop) for s in scene.timeline if s.inserted]
    edges = [0, *(edge for needle in needles for edge in needle), n]
    if without := query.get("polarity") == "without":
        needles = list(zip(edges[::2], edges[1::2], strict=True))
    right = [_points_to(gold, span, activity_at(states, span[0])) for span in needles]
    lengths = [stop - start for start, stop in needles]
    by_length = [right[index] for index in np.argsort(lengths, kind="stable")]
    pointers = [hit for order in (right, right[::-1], by_length, by_length[::-1]) for hit in _padded(order, _NEEDLES)]
    count = len(needles) - without
    places = _padded(edges[1:-1], 2 * _NEEDLES) + _padded(lengths, _NEEDLES)
    views = {
        "question": (question, []),
        "background": ([*question, *held, len(states)], named_by_state),
        "count": ([*question, count], []),
        "positions": ([*question, count, *places], pointers),
    }
    return _Facts(gold, views, sum(right) / max(1, len(right)))


def _points_to(gold: Answer, span: Span, background: str | None) -> bool:
    """Whether the range of a needle, or the activity under it, is the answer."""
    if not gold.span:
        return gold == Answer(activity=background or "")
    overlap = min(span[1], gold.span[1]) - max(span[0], gold.span[0])
    return overlap >= MIN_IOU * (max(span[1], gold.span[1]) - min(span[0], gold.span[0]))


def _padded(values: Sequence, length: int) -> list:
    return [*values[:length], *[False] * (length - len(values))]
