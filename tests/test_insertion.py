import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tsh
from tsh.analysis import insertion
from tsh.analysis.detectors import DETECTORS, Trial
from tsh.haystack.recipe import Recipe, insert, join
from tsh.haystack.timeline import run_at


@given(length=st.integers(1, 1500), position=st.integers(0, 1000), grid=st.sampled_from([None, 1 / 64]))
def test_insertion_is_equation_1_and_cosine_ramps(length, position, grid):
    rng = np.random.default_rng(length)
    signal, needle = (np.rint(rng.normal(mean, 0.3, (n, 3)) * 64) / 64 for mean, n in ((1, 2500), (-1, length)))
    moved = needle - needle.mean(axis=0) + signal[max(0, position - 250) : position + 250].mean(axis=0)
    width, weight, expected = min(50, length // 4), np.ones((length, 1)), signal.copy()
    for t in range(width):
        weight[t] = weight[-1 - t] = (1 - np.cos(np.pi * t / max(1, width - 1))) / 2
    expected[position : position + length] = weight * moved + (1 - weight) * signal[position : position + length]
    built = signal.astype(np.float32)
    insert(built, needle.astype(np.float32), position, grid)
    assert np.abs(built - expected).max() <= (grid or 0) / 2 + 1e-5


def test_nothing_leaves_the_grid_and_the_background_is_untouched(short_bouts):
    for sample in tsh.generate(short_bouts, [2.56, 100], sizes={"test": 3}):
        signal = sample.signal
        assert np.array_equal(signal * 64, np.rint(signal * 64)) and not np.signbit(signal[signal == 0]).any()
        natural = np.repeat([not s.inserted for s in sample.timeline], [s.stop - s.start for s in sample.timeline])
        assert np.array_equal(signal[natural], join(short_bouts, sample.recipe.background)[natural])


def test_a_seam_has_no_jump(cohort):
    rows = cohort.bouts.groupby("activity").row.first()
    pieces = [(rows[activity], rows[activity] + 400) for activity in ("sleep", "standing")]
    raw = np.concatenate([cohort.signal[slice(*piece)] for piece in pieces])
    assert np.abs(np.diff(join(cohort, pieces), axis=0)).max() < np.abs(raw[400] - raw[399]).max() / 4


def test_repeated_counts_rows_drawn_again():
    assert Recipe([(0, 100), (0, 100), (50, 150)], [(5, [(500, 600)])]).repeated == 150 / 400


def test_validation_windows_are_those_of_appendix_b3(cohort):
    recipes = insertion.draw_recipes(cohort, "test", 2, 100, 0)
    assert sum(len(recipe.needles) for recipe in recipes) == 50
    for background, ((_, [(start, stop)]),), _ in (recipe for recipe in recipes if recipe.needles):
        host, donor = run_at(cohort, background[0][0]), run_at(cohort, start)
        assert host.activity == donor.activity and host.participant != donor.participant
        assert {host.participant, donor.participant} <= set(cohort.splits["test"]) and 4 <= stop - start <= 16


@pytest.mark.slow
def test_only_an_unrounded_insertion_leaves_the_grid(short_bouts):
    results = insertion.detection(insertion.detector_scores(short_bouts, [2], 300, 60, 0), 300)
    auc = results.set_index(["method", "detector"]).auc
    assert auc["unrounded", "grid"] == 1 and auc["paper", "grid"] == auc["seamless", "grid"] == 0.5


@pytest.mark.parametrize("name", ["energy", "convolutional"])
def test_a_detector_finds_a_mark_wherever_it_lies(name):
    rng = np.random.default_rng(0)
    windows, marks = rng.normal(size=(700, 100, 3)).astype(np.float32), np.zeros((700, 100), bool)
    for inside, start in zip(marks[1::2], rng.integers(90, size=350), strict=True):
        inside[start : start + 8] = True
    windows[marks] *= 0.05
    scores = DETECTORS[name](Trial(windows[:600], marks[:600], windows[600:], None, 0))
    assert insertion.auc_with_interval(marks[600:].any(axis=1), scores, 0)["auc"] > 0.9


def test_the_interval_has_the_width_of_a_coin_toss():
    result = insertion.auc_with_interval(np.arange(500) % 2, np.random.default_rng(0).random(500), 0)
    assert result["ci_high"] - result["ci_low"] == pytest.approx(2 * 1.96 * (501 / 12 / 250**2) ** 0.5, rel=0.15)
