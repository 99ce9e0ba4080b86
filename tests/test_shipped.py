"""The checkpoints that come with the package."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tsh
from tests.project import ROOT
from tsh.answers.clock import Clock
from tsh.models.shipped import SHIPPED, WEIGHTS

SECONDS = {"duration_seconds": (3, 10)}
CARD = (ROOT / "docs/models.md").read_text()
TESTED_ON = {"flamingo-anchored": "paper-1", "scanner": "day-1", "event-reader": "day-1"}


def test_they_are_small():
    sizes = [path.stat().st_size for path in WEIGHTS.glob("*/*")]
    assert len(sizes) == 2 * len(SHIPPED) and max(sizes) <= 5e6 and sum(sizes) <= 8e6
    assert not any(re.search(r'"/\w+/', path.read_text()) for path in WEIGHTS.glob("*/settings.json"))


@pytest.mark.parametrize("name", SHIPPED)
def test_they_find_a_run_in_a_still_window(name, short_bouts):
    model, problem = tsh.load_model(name), tsh.generate(short_bouts, [2.56], ["localization"], {"test": 1})[0].problem
    clock = Clock.starting(problem.start, problem.rate)
    for first in 2000, 7000:
        signal = np.random.default_rng(0).normal([0.3, -0.9, 0.2], 0.005, (10_000, 3)).astype(np.float32)
        signal[first : first + 700] += np.sin(np.arange(700) * 0.17)[:, None] * [0.6, 1.2, 0.4]  # 2.7 steps a second
        (output,) = model([replace(problem, signal=signal, question="When did the jogging bout occur?")])
        assert tsh.score("localization", clock.span(first, first + 700), output).iou > 0.7


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"rate": 50}, "a rate of 100 Hz"), ({"units": "m/s2"}, "x, y, z in g"), ({"last": "swim"}, "the activities")],
)
def test_a_cohort_that_they_do_not_fit_is_refused(short_bouts, changes, cause):
    given = {"rate": 100, "units": "g", "last": short_bouts.activities[-1]} | changes
    names = [*short_bouts.activities[:-1], given["last"]]
    people = {person: np.random.default_rng(0).normal(size=(9000, 3)) for person in "abc"}
    rows = [(person, 10 * i, 10 * i + 10, name) for person in people for i, name in enumerate(names)]
    labels = pd.DataFrame(rows, columns=["recording", "start", "stop", "activity"])
    cohort = tsh.make_cohort(people, labels, given["rate"], [*"xyz"], given["units"], "wrist accelerometer")
    bench = tsh.generate(cohort, [4], ["localization"], {"test": 1})
    with pytest.raises(tsh.InputError, match=cause):
        tsh.load_model("scanner", bench)
    with pytest.raises(tsh.InputError, match=cause):
        tsh.evaluate(tsh.load_model("scanner"), bench)


def test_a_folder_of_that_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(WEIGHTS / "scanner", "scanner")
    (tmp_path / "scanner/model.safetensors").write_bytes(b"cut")
    with pytest.raises(tsh.InputError, match="scanner/model.safetensors"):
        tsh.load_model("scanner")


@pytest.mark.parametrize("name", SHIPPED)
def test_their_card_has_the_committed_runs_scores(name):
    card = re.search(rf"^\| `{name}` \| \d[^|]*\|[^|]*\|(.*)\|$", CARD, re.MULTILINE)
    ours = (tsh.results(TESTED_ON[name], model) for model in (name, f"{name}-shuffled", "blind"))
    scores = [100 * own.correct[own.context_seconds == 100].mean() for own in ours]
    assert [*map(float, card[1].split("|"))] == pytest.approx(scores, abs=0.051)


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_they_give_the_committed_runs_answers_again(name, real_data):
    bench = tsh.suite(TESTED_ON[name], tsh.load_cohort("selfback", real_data / "selfback.zip"), contexts=[100])
    ours = tsh.results(TESTED_ON[name], name).query("context_seconds == 100 and task in ['counting', 'localization']")
    outputs = tsh.load_model(name)([bench[sample_id].problem for sample_id in ours.id])
    assert len(ours) == 300 and (ours.output == outputs).mean() > 0.98  # another processor rounds differently


@pytest.mark.parametrize("name", ["scanner", "event-reader"])
def test_they_find_nothing_in_a_window_without_needles(name, real_data):
    cohort, model = tsh.load_cohort("selfback", real_data / "selfback.zip"), tsh.load_model(name)
    bench = tsh.generate(cohort, [100], ["existence"], {"test": 40}, seed=8, difficulty=SECONDS | {"absent": 0.99})
    empty = [sample for sample in bench if not sample.recipe.needles]
    for wording, nothing in ("Is there {} in this recording?", "no"), ("Count the bouts of {}.", "0"):
        answers = [tsh.ask(model, s.signal, wording.format(s.query["activity"]), rate=100).answer for s in empty]
        assert len(empty) == 20 and [answer.lower().strip(".") for answer in answers].count(nothing) >= 15


@pytest.mark.slow
def test_crowded_windows_are_counted_as_the_card_says(real_data):
    cohort, crowded = tsh.load_cohort("selfback", real_data / "selfback.zip"), {"counting": {"bouts": (6, 16)}}
    bench = tsh.generate(cohort, [900], ["counting"], {"test": 110}, difficulty=SECONDS | crowded)
    reader, scanner = (tsh.evaluate(tsh.load_model(name), bench).correct for name in ("event-reader", "scanner"))
    stated = re.search(r"the event reader's count is right in (\d+)%", CARD)[1]
    assert 100 * reader.mean() == pytest.approx(int(stated), abs=2) and not scanner.any()


def test_the_docs_give_the_shipped_scanners_settings():
    config = eval(re.search(r'`(tsh\.model_config\("scanner".*?)`', CARD)[1])
    assert config.model_dump() == tsh.load_model("scanner").settings["config"]
