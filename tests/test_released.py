"""What each release stored still opens, and its seeds still give the same samples."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import tsh
from tests.project import ROOT

RELEASED = ROOT.parent / "shared" / "released"
ARGUMENTS = {
    "own": {"contexts": [10], "sizes": {"train": 2, "val": 1, "test": 3}, "seed": 1},
    "simulated": {"contexts": [2.56, 100], "sizes": {"test": 3}, "seed": 2},
    "selfback": {"contexts": [10, 900], "sizes": {"test": 2}, "seed": 3},
    "hardened": {"contexts": [10], "sizes": {"test": 2}, "seed": 4, "preset": "hardened"},
}
FURTHER = {  # kinds of sample that the first release lacked
    "seconds": {
        "contexts": [100, 300],
        "sizes": {"train": 30, "val": 1, "test": 2},
        "seed": 5,
        "difficulty": {"duration_seconds": (3, 10)},
    },
    "fold": {"contexts": [10], "sizes": {"test": 2}, "seed": 6, "fold": 2},
    "natural": {
        "contexts": [30],
        "tasks": ["existence", "localization", "counting"],
        "sizes": {"train": 40, "val": 2, "test": 5},
        "seed": 7,
        "preset": "natural",
    },
}


@pytest.fixture(params=[folder.name for folder in RELEASED.glob("*/")] or [None])
def release(request, tmp_path):
    if not request.param:
        pytest.skip("there is no folder of released files")
    return shutil.copytree(RELEASED / request.param, tmp_path / "release", copy_function=shutil.copyfile)


def further(release, name):
    if not (release / f"further-{name}.csv").exists():
        pytest.skip("this release had no such samples or models")
    return pd.read_csv(release / f"further-{name}.csv", dtype={"answer": str}, keep_default_na=False)


def generated(name, release, request):
    if name == "own":
        sedentary = ["sitting", "standing", "lying", "reading"]
        cohort = tsh.load_cohort("csv", release / "recordings.csv.gz", sedentary=sedentary)
    elif name == "simulated":
        cohort = request.getfixturevalue("cohort")
    elif name == "natural":
        recordings = {f"r{k}": row for k, row in enumerate(np.load(release / "pulses.npy"))}
        cohort = tsh.make_cohort(recordings, pd.read_csv(release / "pulses.csv"), rate=20)
    else:
        cohort = tsh.load_cohort("selfback", request.getfixturevalue("real_data") / "selfback.zip")
    return tsh.generate(cohort, **(ARGUMENTS | FURTHER)[name])


def samples_of(release, name):
    if name in FURTHER:
        return further(release, "samples").query("benchmark == @name")
    return pd.read_csv(release / "samples.csv", dtype={"answer": str}).query("benchmark == @name")


def assert_same_samples(bench, expected, spelling=str):
    assert sorted(bench.table.id) == sorted(expected.id)
    for row in expected.itertuples():
        sample = bench[row.id]
        signal = sample.signal
        assert (sample.question, spelling(sample.answer)) == (row.question, spelling(row.answer))
        assert (signal * np.cos(np.arange(signal.size)).reshape(signal.shape)).sum() == pytest.approx(
            row.signal, abs=1e-3
        )


@pytest.mark.parametrize("name", ARGUMENTS | FURTHER)
def test_a_seed_gives_the_same_samples(release, name, request):
    expected = samples_of(release, name)
    assert_same_samples(generated(name, release, request), expected)


def test_a_saved_benchmark_and_an_export_open(release, monkeypatch):
    monkeypatch.setenv("TSH_CACHE", str(release / "cache"))
    assert_same_samples(tsh.load_benchmark(release / "benchmark"), samples_of(release, "own"))
    assert_same_samples(
        tsh.load_benchmark(release / "export"),
        samples_of(release, "own"),
        lambda text: re.sub("[.:]", "", text.lower()),
    )


def test_outputs_and_predictions_open(release, request):
    bench, stored = generated("own", release, request), pd.read_parquet(release / "predictions.parquet")
    rescored = tsh.score_outputs(release / "outputs.jsonl", bench)
    resumed = tsh.evaluate(lambda problems: pytest.fail("asked again"), bench, out=release / "outputs.jsonl")
    for predictions in rescored, resumed:
        pd.testing.assert_frame_equal(predictions, stored, check_dtype=False)
    assert tsh.summarize(stored).n.sum() == 30 and (tsh.compare(stored, rescored).difference == 0).all()


@pytest.mark.parametrize("name", ["flamingo", "itformer", "oracle", "segmenter"])
def test_a_checkpoint_gives_the_same_outputs(release, name, request):
    bench, replies = generated("simulated", release, request), pd.read_csv(release / "replies.csv", index_col="id")
    outputs = tsh.evaluate(tsh.load_model(release / "checkpoints" / name, bench), bench).set_index("id").output
    assert (outputs == replies[name][outputs.index]).mean() >= 0.9


@pytest.mark.parametrize("benchmark", ["seconds", "natural"])
def test_the_further_checkpoints_give_the_same_outputs(release, benchmark, request):
    replies = further(release, "replies")
    assert {*replies.benchmark} == {"seconds", "natural"}
    bench, shares = generated(benchmark, release, request), {}
    for name, own in replies[replies.benchmark == benchmark].groupby("checkpoint"):
        outputs = tsh.evaluate(tsh.load_model(release / "checkpoints" / name), bench).set_index("id").output
        shares[name] = (outputs[own.id].to_numpy() == own.output).mean()
    assert min(shares.values()) >= 0.9, shares


def test_the_public_names_and_result_columns_stay():
    names = "TASKS InputError blind chance compare evaluate generate load_benchmark load_cohort load_model score"
    assert {*names.split(), "score_outputs", "solver", "summarize"} <= {*tsh.__all__}
    assert json.loads((ROOT / "figures/laptop/run.json").read_text())["version"] == 1
    columns = "model preset task context_seconds n accuracy lenient ci_low ci_high lenient_iou25 parsed stitched"
    columns += " repeated status dataset model_size n_train"
    for path in ROOT / "figures/laptop/retrieval.csv", *ROOT.glob("figures/laptop/retrieval/*.csv"):
        assert list(pd.read_csv(path))[:17] == columns.split()
