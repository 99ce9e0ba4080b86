"""Cohorts of any signal, from arrays and from CSV files, and the natural preset."""

import pickle
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import tsh
from tests.project import slow
from tsh.haystack.timeline import run_at

RATE, TASKS = 20, ["existence", "localization", "counting"]
COLUMNS = ["recording", "start", "stop", "activity"]


def pulses(people=9, seconds=1200, size=1.0):
    """Rest, with events of a second or two that go up or down."""
    recordings, rows = {}, []
    for person in range(people):
        rng, at = np.random.default_rng(person), 0
        signal = recordings[f"r{person}"] = rng.normal(0, 0.05, (seconds * RATE, 1))
        while (start := at + int(rng.exponential(12)) + 2) + 2 < seconds:
            stop, name = start + int(rng.integers(1, 3)), str(rng.choice(["up", "down"]))
            signal[start * RATE : stop * RATE] += np.sin(np.arange((stop - start) * RATE) * (2 - (name == "up")))[
                :, None
            ]
            rows += [(f"r{person}", at, start, "rest"), (f"r{person}", start, stop, name)]
            at = stop
        signal *= size
    return recordings, pd.DataFrame(rows, columns=COLUMNS)


def cohort_of(size=1.0, **options):
    return tsh.make_cohort(*pulses(size=size), RATE, ["lead"], "mV", "ECG", **options)


@pytest.fixture(scope="module")
def ecg():
    return cohort_of(regimes={"calm": ["rest", "up"], "odd": ["down"]})


@pytest.fixture(scope="module")
def natural(ecg):
    return tsh.generate(ecg, [20, 100], sizes={"train": 60, "val": 4, "test": 20}, preset="natural")


def small(rows, **changes):
    arguments = {"recordings": {"a": np.arange(100.0), 7: np.zeros(50)}, "rate": 10} | changes
    return tsh.make_cohort(labels=pd.DataFrame(rows, columns=COLUMNS), **arguments)


def test_intervals_become_bouts():
    rows = [
        ("a", 4, 6, "x"),
        ("a", 0, 2, "x"),
        ("a", 1, 1.5, "x"),
        ("a", 2, 3, "x"),
        (7.0, 1, 5, "y"),
        ("a", 3, 4, "y"),
    ]
    cohort = small(rows, people={7: "a"})
    assert cohort.participants == ("a",) and cohort.channels == ("channel1",)
    found = cohort.bouts[["activity", "row", "seconds"]].to_numpy().tolist()
    assert found == [["y", 10, 4], ["x", 50, 3], ["y", 80, 1], ["x", 90, 2]]
    assert np.array_equal(pickle.loads(pickle.dumps(cohort)).signal[50:, 0], np.arange(100))


def test_a_row_that_is_no_number_is_a_gap_that_no_window_crosses(tmp_path):
    signal = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.float64, (100, 2))
    signal[40, 1] = np.nan
    cohort = small([("a", 0, 10, "x")], recordings={"a": signal})
    assert list(cohort.bouts.seconds) == [4, 5.9] and [run.recording for run in cohort._runs] == [0, 40]


@pytest.mark.parametrize(
    ("row", "changes", "message"),
    [
        (("a", 1, 3, "y"), {}, "row 1 .*overlaps"),
        (("a", 5, 11, "y"), {}, "row 1 .*outside its recording"),
        (("a", -1, 0, "y"), {}, "row 1 .*outside its recording"),
        (("b", 5, 6, "y"), {}, "row 1 .*no such recording"),
        (("a", np.nan, 6, "y"), {}, "row 1 .*start must be a number"),
        (("a", 6, 5, "y"), {}, "row 1 .*not after the start"),
        (("a", 5, 5.01, "y"), {}, "row 1 .*shorter than one row"),
        (("a", 5, 6, None), {}, "row 1 .*give the activity"),
        (("a", 5, 6, "X"), {}, "row 1 .*letter case"),
        (("a", 5, 6, "y"), {"recordings": {"a": np.zeros(99), "b": np.zeros((99, 2))}}, "b has 2 channel"),
        (("a", 5, 6, "y"), {"recordings": {"a": np.zeros((2, 99))}}, "a row for each moment"),
        (("a", 5, 6, "y"), {"channels": ["one", "two"]}, "2 name"),
        (("a", 5, 6, "y"), {"rate": 0.01}, "rate must be"),
        (("a", 5, 6, "y"), {"people": {"b": "a"}}, "Unknown recording in people"),
        (("a", 5, 6, "y"), {"regimes": {"calm": ["x"]}}, "regimes must"),
    ],
)
def test_bad_input_is_refused_by_name(row, changes, message):
    with pytest.raises(tsh.InputError, match=message):
        small([("a", 0, 2, "x"), row], **changes)


def test_csv_files_give_the_same_signal_and_bouts(tmp_path):
    recordings, labels = pulses(people=3, seconds=60)
    for name, signal in recordings.items():
        table = pd.DataFrame({"time": np.arange(len(signal)) / RATE, "Lead II (mV)": signal[:, 0], "x": 1})
        table.to_csv(tmp_path / f"{name}.csv", index=False, sep=";")
    labels.rename(columns={"recording": "participant"}).to_csv(tmp_path / "labels.csv", index=False)
    options = {"channels": ["lead ii (mV)"], "units": "mV", "sensor": "ECG"}
    read = tsh.load_cohort("csv", tmp_path, labels="labels.csv", **options)
    made = tsh.make_cohort(recordings, labels, RATE, **options)
    assert np.array_equal(read.signal, made.signal) and read.bouts.equals(made.bouts) and read.sensor == "ECG"
    with pytest.raises(tsh.InputError, match="channels takes the columns' names"):
        tsh.load_cohort("csv", tmp_path, labels="labels.csv", channels=["V5"])
    with pytest.raises(tsh.InputError, match="channels="):
        tsh.load_cohort("csv", tmp_path, labels="labels.csv")


@pytest.mark.parametrize("preset", ["paper", "hardened", "natural"])
def test_everything_follows_the_sensor(ecg, preset, tmp_path):
    bench = tsh.generate(ecg, [20], sizes={"test": 20}, preset=preset)
    assert not any(re.search("wrist|wearer|person|acceler", sample.problem.prompt) for sample in bench)
    assert "ECG data (lead in mV)" in bench[0].problem.prompt and bench[0].signal.shape == (400, 1)
    assert tsh.evaluate(tsh.solver(bench), bench).correct.all()
    assert bench[0].plot().axes[0].get_ylabel() == "mV"
    bench.save(tmp_path / "saved")
    bench.export(tmp_path / "export")
    for again in map(tsh.load_benchmark, (tmp_path / "saved", tmp_path / "export")):
        one = again[bench[0].id]
        assert np.array_equal(one.signal, bench[0].signal) and one.problem.prompt == bench[0].problem.prompt


def test_natural_windows_are_recorded_rows_whose_edges_cut_nothing_asked(ecg, natural):
    assert {*TASKS, "ordering", "comparison", "anomaly_detection"} <= set(natural.table.task)
    for sample in natural:
        ((first, stop),), asked = sample.recipe.background, {*sample.definition.named(sample.query).values()}
        assert np.array_equal(sample.signal, ecg.signal[first:stop]) and "rest" not in asked
        assert run_at(ecg, first).recording == run_at(ecg, stop - 1).recording
        assert not any(run_at(ecg, e).start < e and run_at(ecg, e).activity in asked for e in (first, stop))
        assert sample.participants[0] in ecg.splits[sample.split]
    assert natural.infeasible.query("task == 'state_query'").reason.str.contains("because").all()


def test_natural_cells_are_balanced_within_a_recording_and_overlap_by_half_at_most(natural):
    table = natural.table.assign(
        row=[s.recipe.background[0][0] for s in natural],
        person=[s.participants[0] for s in natural],
        query=[repr(s.query) for s in natural],
    )
    for (_, seconds, _), own in table.groupby(["task", "context_seconds", "query"]):
        assert all(abs(a - b) >= seconds * RATE / 2 for a, b in combinations(own.row, 2))
    existence = table.query("task == 'existence'")
    assert set((existence.answer == "Yes.").groupby([existence.person, existence["query"]]).mean()) == {0.5}
    counts = table.query("task == 'counting' and context_seconds == 100 and split == 'train'").answer.value_counts()
    assert len(counts) == 5 and counts.max() == counts.min()


def test_a_natural_sample_does_not_change_with_the_sizes(ecg, natural):
    few = tsh.generate(ecg, [20], TASKS, {"test": 5}, preset="natural")
    assert all(natural[s.id].recipe == s.recipe and natural[s.id].question == s.question for s in few)


@pytest.mark.parametrize("size", [slow(1), 1e-6])
def test_a_scanner_learns_natural_events_in_any_unit(size, tmp_path):
    bench = tsh.generate(cohort_of(size), [20], TASKS, {"train": 60, "val": 4, "test": 20}, preset="natural")
    tsh.train(tsh.model_config("scanner", "smoke", tile_seconds=20, steps=120, batch=8), bench, tmp_path)
    assert tsh.evaluate(tsh.load_model(tmp_path), bench).correct.mean() > 0.8


@pytest.mark.parametrize("name", ["flamingo", slow("itformer-anchored")])
def test_language_models_take_one_channel(ecg, name, tmp_path):
    bench = tsh.generate(ecg, [20], TASKS, {"train": 2, "val": 2, "test": 2}, preset="natural")
    trained = tsh.train(tsh.model_config(name, "smoke", training={"checks": 1}), bench, tmp_path)
    assert len(tsh.evaluate(trained, bench)) == 6
    assert tsh.load_model(tmp_path).learnt.record["scaling"][1][0] > 0.35
