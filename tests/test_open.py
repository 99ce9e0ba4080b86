"""An encoder and a task of one's own, through the public names."""

import subprocess
import sys
from dataclasses import replace

import matplotlib.pyplot as plt
import pytest
import torch

import tsh
from tests.project import run_in


class Pooled(tsh.Bridge):
    prefix = 4

    def __init__(self, text_width, channels, width=32):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(channels, width), torch.nn.Linear(width, text_width))

    def forward(self, signals, question, question_mask):
        return self.layers(torch.stack([torch.nn.functional.adaptive_avg_pool1d(s.T, 4).T for s in signals]))


class Misshapen(Pooled):
    prefix = 5


def place(draw, _):
    (activity,) = draw.activities(1)
    return draw.background(activity), draw.needles([activity]), {"activity": activity}


def solve(scene, query):
    return tsh.Answer(verdict=scene.only_bout(query["activity"])[0] < scene.n // 2)


def undecided(scene, query):
    raise tsh.Ambiguous("two fit")


EARLY = tsh.Task("early", "verdict", ["Does the {activity} start in the first half?"], place, solve)


@pytest.fixture(scope="module")
def mine(cohort):
    return tsh.generate(cohort, [2.56], ["counting", EARLY], {"train": 16, "val": 2, "test": 4})


def config_of(architecture, **training):
    return tsh.model_config("flamingo", "smoke", encoder={"architecture": architecture, "width": 8}, training=training)


def test_an_encoder_trains_once_and_loads_only_with_its_class(mine, tmp_path):
    folder = tmp_path / "model"
    model = tsh.train(config_of(Pooled), mine, folder)
    written, outputs = (folder / "settings.json").read_bytes(), list(tsh.evaluate(model, mine).output)
    assert model.history[-1]["step"] == 2 and len(tsh.evaluate(tsh.shuffled(model, mine), mine)) == 8
    assert list(tsh.evaluate(tsh.load_model(folder, architecture=Pooled), mine).output) == outputs
    with pytest.raises(tsh.InputError, match="architecture="):
        tsh.load_model(folder)
    assert tsh.train(config_of(Pooled, epochs=2), mine, folder).history[-1]["step"] == 4
    assert list(tsh.evaluate(model, mine).output) == outputs
    tsh.train(config_of(Pooled), mine, folder)  # the first comes back
    assert (folder / "settings.json").read_bytes() == written


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        ({"architecture": Misshapen}, r"must return a tensor of shape .*\(\d+, 5, 96\).*\(\d+, 4, 96\)"),
        ({"architecture": Pooled, "depth": 2}, "cannot be built.*depth"),
        ({"architecture": dict}, "subclass of tsh.Bridge"),
        ({"architecture": "flamigo"}, "flamingo, itformer"),
    ],
)
def test_a_faulty_encoder_gets_an_error_that_says_so(mine, tmp_path, encoder, message):
    with pytest.raises(tsh.InputError, match=message):
        tsh.train(tsh.model_config("flamingo", "smoke", encoder=encoder), mine, tmp_path)


def test_a_task_is_generated_solved_saved_and_leaves_ours_unchanged(mine, cohort, tmp_path):
    assert tsh.evaluate(tsh.solver(mine), mine).correct.all()
    assert all(tsh.evaluate(model(mine), mine).parsed.all() for model in (tsh.chance, tsh.blind))
    alone = tsh.generate(cohort, [2.56], ["counting"], {"train": 16, "val": 2, "test": 4})
    assert mine.table[: len(alone)].equals(alone.table)
    mine.save(tmp_path)
    assert tsh.load_benchmark(tmp_path, tasks=[EARLY])[-1].rationale == mine[-1].rationale
    with pytest.raises(tsh.InputError, match="a task of your own, early"):
        tsh.load_benchmark(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"solve": undecided}, "no unique answer: two fit"),
        ({"solve": lambda scene, query: [tsh.Answer(True), tsh.Answer(False)]}, "no unique answer"),
        ({"solve": lambda scene, query: tsh.Answer(count=1)}, "must give verdict"),
        ({"wordings": ["Is it {when}?"]}, "'when'"),
        ({"name": "counting"}, "is taken"),
    ],
)
def test_a_faulty_task_gets_an_error_that_says_so(cohort, changes, message):
    with pytest.raises(tsh.InputError, match=message):
        tsh.generate(cohort, [2.56], ["existence", replace(EARLY, **changes)], {"test": 1})


@pytest.mark.slow
def test_a_run_trains_a_named_encoder_and_the_segmenter_on_a_named_task(tmp_path):
    models = {"pooled": {"like": "flamingo", "encoder": {"architecture": "tests.test_open:Pooled"}}}
    run = run_in(tmp_path, contexts=[2.56], tasks=["tests.test_open:EARLY"], models=models)
    configs = {"pooled": run.own_models["pooled"], "segmenter": run.settings.segmenter}
    for name, fitted in ((name, run.fit(name, config)) for name, config in configs.items()):
        rows = run.score(name, fitted).rows
        assert rows[["model", "task", "status"]].values.tolist() == [
            [m, "early", "ok"] for m in (name, f"{name}-shuffled")
        ]


def test_only_a_samples_picture_holds_its_answer(bench):
    sample = bench[bench.table.query("task == 'localization'").id.iloc[0]]
    for shown, tells in (sample, True), (sample.problem, False):
        figure = shown.plot()
        assert (
            any(sample.answer in panel.get_title("left") for panel in (*figure.axes, *figure.axes[0].child_axes))
            == tells
        )
        assert any(panel.patches for panel in (*figure.axes, *figure.axes[0].child_axes)) == tells
        plt.close(figure)


def test_importing_loads_no_heavy_library():
    program = "from tsh import *; import sys; print(*{'torch', 'xgboost', 'matplotlib'} & sys.modules.keys())"
    assert not subprocess.check_output([sys.executable, "-c", program]).strip()
