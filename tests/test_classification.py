from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, f1_score

import tsh
from tests.files import capture24_rows, write_capture24
from tsh.analysis.classification import UNPARSED, labelled, resampled_scores, summary
from tsh.benchmark.evaluate import collect
from tsh.benchmark.windows import classification_benchmark, index_windows
from tsh.data.resample import resample
from tsh.models.classifiers import feature_trees, majority

SIZES = {"train": 600, "val": 100, "test": 200}


@settings(max_examples=15)
@given(runs=st.lists(st.tuples(st.sampled_from(["sleep", "sports", None]), st.integers(1, 40)), max_size=12))
def test_windows_follow_both_rules_as_counted_by_hand(tmp_path_factory, runs):
    runs = [("sleep", 7), *runs]
    cohort = tsh.load_cohort("capture24", write_capture24(tmp_path_factory.mktemp("w"), [capture24_rows(runs)] * 2))
    labels, expected, by_authors = [name for name, rows in runs for _ in range(rows)], [], 0
    for first in 0, len(labels):
        for start in range(0, len(labels) - 19, 20):
            counts = Counter(filter(None, labels[start : start + 20]))
            expected += [(first + start, name) for name, count in counts.items() if count >= 12]
            by_authors += counts.total() >= 12 and 5 * max(counts.values()) >= 3 * counts.total()
    index = index_windows(cohort, 0.2)
    assert list(zip(index.windows.row, index.windows.activity, strict=True)) == expected
    assert index.by_authors_rule == by_authors


def test_resampling_keeps_gravity_and_slow_movement_and_drops_what_would_alias():
    seconds = np.arange(1000)[:, None] / 100
    slow, fast = (np.sin(2 * np.pi * hertz * seconds).repeat(3, axis=1) for hertz in (2, 40))
    assert np.abs(resample(1 + slow + fast, 100, 50) - (1 + slow[::2]))[15:-15].max() < 0.01
    assert np.abs(resample(np.ones((256, 3)), 100, 50) - 1).max() < 0.01


@pytest.mark.parametrize("name", ["cohort", "slow_cohort"])
def test_windows_are_capped_split_by_person_and_at_50_hz(request, name, tmp_path):
    cohort = request.getfixturevalue(name)
    classification_benchmark(cohort, 2.56, SIZES, SIZES, 42).save(tmp_path)
    windows = tsh.load_benchmark(tmp_path)
    assert windows.table.split.value_counts().to_dict() == SIZES and not windows.table.stitched.any()
    assert all(w.participants[0] in cohort.splits[w.split] for w in windows)
    window = next(iter(windows))
    assert window.signal.shape == (128, 3) and window.timeline[-1].stop == 128 and window.problem.rate == 50


def test_stitched_windows_have_a_majority_and_one_wearer(short_bouts):
    windows = classification_benchmark(short_bouts, 60, SIZES, dict.fromkeys(SIZES, 18), 42)
    assert windows.table.stitched.all() and set(windows.table.groupby(["split", "answer"]).size()) == {2}
    shares = [sum(s.stop - s.start for s in w.timeline if s.activity == w.answer) / 3000 for w in windows]
    assert 0.6 <= min(shares) < 0.7 and max(shares) > 0.9 and {len(w.participants) for w in windows} == {1}


def test_scores_agree_with_scikit_learn_and_intervals_resample_people():
    rng, classes = np.random.default_rng(0), ["a", "b", "c"]
    gold, people = rng.choice(classes, 3000), np.repeat(["p", "q", "r"], 1000)
    predicted = np.where(people == "p", gold, rng.choice([*classes, UNPARSED], 3000))
    table = pd.DataFrame({"answer": gold, "predicted": predicted, "participant": people})
    scores = summary(resampled_scores(table, [*classes, "never seen"], ["p", "q", "r"]))
    assert scores["macro_f1"] == pytest.approx(f1_score(gold, predicted, labels=classes, average="macro"))
    with pytest.warns(UserWarning):
        assert scores["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(gold, predicted))
    assert scores["macro_f1_high"] - scores["macro_f1_low"] > 0.4  # resampling windows would give 0.04


def test_features_beat_the_majority_class(cohort):
    windows, scores = classification_benchmark(cohort, 2.56, SIZES, SIZES, 42), []
    for model in majority(windows), feature_trees(windows):
        predictions = labelled(windows, collect(model, windows, windows.table.query("split == 'test'"), 50, False))
        scores.append(resampled_scores(predictions, cohort.activities, cohort.splits["test"]).macro_f1[0])
    assert scores[0] < 0.1 and scores[1] > 0.7


def test_trees_train_when_validation_has_none_of_their_classes(cohort):
    few = {"train": 3, "val": 1, "test": 2}
    drawn = (classification_benchmark(cohort, 2.56, few, few, seed) for seed in range(50))
    windows = next(w for w in drawn if w.table.answer[:4].is_unique)  # the training windows come first
    (output,) = feature_trees(windows)([windows[0].problem])
    assert output.removeprefix("Answer: ") in set(windows.table.answer[:3])
