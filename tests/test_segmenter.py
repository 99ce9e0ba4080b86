from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsh
from tsh.analysis.segmentation import fate
from tsh.haystack.timeline import Segment
from tsh.models.frames import Framing, feature_count
from tsh.models.segmenter.config import SegmenterConfig
from tsh.models.segmenter.layouts import Layouts
from tsh.models.segmenter.training import train


@pytest.fixture(scope="module")
def learnt(cohort, tmp_path_factory):
    bench = tsh.generate(cohort, [10], sizes={"train": 100, "val": 2, "test": 10})
    config = SegmenterConfig(frames=64, width=16, steps=120, batch=16, learning_rate=8e-3, weight_decay=0.03)
    folder = tmp_path_factory.mktemp("segmenter")
    train(config, bench, folder, 0)
    return bench, tsh.load_model(folder)


def test_it_reads_the_signal_and_always_answers(learnt):
    bench, model = learnt
    seeing = tsh.evaluate(model, bench)
    unseeing = tsh.evaluate(lambda problems: model([replace(p, signal=0 * p.signal) for p in problems]), bench)
    assert seeing.parsed.all() and unseeing.parsed.all()
    assert seeing.correct.mean() > unseeing.correct.mean() + 0.15


def test_a_predicted_timeline_tiles_a_window_of_any_length(learnt, cohort):
    for sample in tsh.generate(cohort, [0.5, 2.56, 600], ["counting"], {"test": 3}):
        timeline = learnt[1].timeline(learnt[1].evidence(sample.problem))
        edges = [0, *(edge for s in timeline for edge in (s.start, s.stop)), len(sample.signal)]
        assert edges[::2] == edges[1::2] and all(s.start < s.stop for s in timeline)


def test_it_refuses_other_wordings_and_other_cohorts(learnt):
    problem = learnt[0][0].problem
    for changes, message in ({"question": "Any walking?"}, "does not know"), ({"rate": 20}, "another rate"):
        with pytest.raises(tsh.InputError, match=message):
            learnt[1]([replace(problem, **changes)])


@given(n=st.integers(1, 5000), rate=st.sampled_from([1, 20, 100]))
def test_features_are_finite_at_any_length_and_rate(n, rate):
    features = Framing(32, rate, None, 40).features(np.random.default_rng(n).normal(size=(n, 3)).astype(np.float32))
    assert features.shape == (feature_count(3), 32) and np.isfinite(features).all()


def test_a_tile_has_a_fixed_length_or_is_the_whole_window():
    whole, tiled, signal = Framing(4, 10, None, 40), Framing(4, 10, 2, 40), np.arange(50.0)[:, None]
    assert whole.tiles(signal).shape == (1, 50, 1) and tiled.tiles(signal).shape == (3, 20, 1)
    assert tiled.tiles(signal)[2, :, 0].tolist() == [*range(40, 50), *[49] * 10]
    assert (whole.to_frames(50, 50), tiled.to_frames(50, 50)) == (4, 10)
    assert [framing.to_rows(np.array([0, 2, 11]), 50).tolist() for framing in (whole, tiled)] == [
        [0, 25, 50],
        [0, 10, 50],
    ]


def test_the_decoder_sums_the_odds_of_all_layouts():
    frames, longest = 7, 3
    odds = dict(zip("ab", np.random.default_rng(0).random((2, frames + 1, longest)), strict=True))
    spans = [(start, stop) for start, stop in combinations(range(frames + 1), 2) if stop - start <= longest]
    total = sum(
        odds["a"][a[1], longest - a[1] + a[0]] * odds["b"][b[1], longest - b[1] + b[0]]
        for a in spans
        for b in spans
        if a[1] <= b[0]
    )
    assert Layouts(odds).log_total(("a", "b")) == pytest.approx(np.log(total))


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        (Segment("walking", 12, 22, True), "found"),
        (Segment("walking", 17, 27, True), "wrong boundaries"),
        (Segment("sports", 10, 20, True), "wrong activity"),
        (Segment("walking", 20, 30, True), "missed"),
        (Segment("walking", 10, 20, False), "missed"),
    ],
)
def test_errors_are_told_apart(predicted, expected):
    assert fate(Segment("walking", 10, 20, True), [predicted]) == expected
