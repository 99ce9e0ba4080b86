"""The hardened preset, and the audit that finds the shortcuts which it closes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tsh
from tests.test_tasks import check_gold, needles_of
from tsh.analysis.audit import audit
from tsh.haystack.recipe import join


@settings(max_examples=4)
@given(seed=st.integers(0, 1000), context=st.sampled_from([5, 30]))
@pytest.mark.parametrize("name", ["cohort", "slow_cohort", "short_bouts"])
def test_gold_answers_are_right_and_needles_meet_their_background(request, name, seed, context):
    cohort = request.getfixturevalue(name)
    for sample in tsh.generate(cohort, [context], sizes={"test": 3}, seed=seed, preset="hardened"):
        check_gold(sample, cohort)
        signal, background = sample.signal, join(cohort, sample.recipe.background)
        assert not cohort.grid or np.array_equal(signal % cohort.grid, 0 * signal)
        for needle in (needle for needle in needles_of(sample) if needle.stop - needle.start > 1):
            ends = [needle.start, needle.stop - 1]
            assert np.allclose(signal[ends], background[ends], atol=1e-5)


def test_no_test_wording_is_seen_in_training(cohort):
    table = tsh.generate(cohort, [10], ["anomaly_detection"], {"train": 200, "test": 100}, preset="hardened").table
    train, test = (set(table[table.split == split].question) for split in ("train", "test"))
    assert (len(train), len(test)) == (15, 5) and not train & test


@pytest.mark.parametrize(
    ("task", "view", "least", "most"),
    [("counting", "count", 1, 0.28), ("anomaly_detection", "count", 0.6, 0.57), ("multi_hop", "positions", 0.98, 0.5)],
)
def test_the_audit_finds_a_shortcut_that_the_hardened_preset_closes(cohort, task, view, least, most):
    paper, hardened = (
        audit(tsh.generate(cohort, [10], [task], {"train": 400, "test": 400}, preset=preset))[view].mean()
        for preset in ("paper", "hardened")
    )
    assert paper >= least and hardened <= most
