"""Recordings as people have them: each kind that could be misread gives the right cohort, or names its cause."""

import shutil

import numpy as np
import pandas as pd
import pytest

import tsh
from tests.files import own_rows, zipped
from tsh.data import csv_reader
from tsh.data.own import files as own

ROWS = own_rows(["sit", "walk"])
ALONE = ROWS.drop(columns="participant")
SECONDS = (ROWS.time - ROWS.time[0]).dt.total_seconds()
PEOPLE = ("p0", "p1", "p2")


def load(folder, files, /, **options):
    """`files` is one table or text, or several by their paths."""
    for name, content in (files if isinstance(files, dict) else {"rows.csv": files}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else content.to_csv(index=False))
    return tsh.load_cohort("csv", folder, **options)


def by_person(rows, layout="{}.csv", names=PEOPLE):
    return {layout.format(name): rows[ROWS.participant == person] for name, person in zip(names, PEOPLE, strict=True)}


def by_trial(rows, layout, names=PEOPLE):
    files = by_person(rows, "{}", names).items()
    return {layout.format(name, i + 1): own[200 * i : 200 * (i + 1)] for name, own in files for i in range(2)}


def scaled(factor, header="{}", rows=ROWS):
    rows = rows.assign(**{axis: rows[axis] * factor for axis in "xyz"})
    return rows.rename(columns={axis: header.format(axis) for axis in "xyz"})


def full_width(text):
    return text.translate(str.maketrans("0123456789.:-", "０１２３４５６７８９．：－"))


def assert_clean(cohort):
    assert (cohort.rate, len(cohort.participants)) == (50, 3)
    assert cohort.bouts[["activity", "seconds"]].to_numpy().tolist() == [["sit", 4], ["walk", 4]] * 3
    assert np.allclose(cohort.signal, ROWS[list("xyz")], atol=1e-6)


NAMES = ("ann", "bob", "cy")
WITH_ID = ROWS.rename(columns={"participant": "ID"})
UNLABELLED = ALONE.drop(columns="activity")
LABELS = "label,start,end\nsit,0,4\nwalk,4,8\n"
LABEL_FILES = {f"{person}/labels.csv": LABELS for person in PEOPLE}
DATED_LABELS = "subject;from;to;label\n" + "".join(
    f"{person.upper()};2016-11-13 02:18:0{start};2016-11-13 02:18:0{start + 4};{label}\n"
    for person in PEOPLE
    for start, label in ((4, "walk"), (0, "sit"))
)
POSITIONS = {"time": 0, "x": 1, "y": 2, "z": 3, "activity": 4, "participant": 5}

READ = {
    "a folder a person": (by_trial(ALONE, "{0}/{0}_trial{1}.csv"), {}),
    "a folder a trial": (by_trial(ALONE, "trial{1}/{0}.csv"), {}),
    "day files": (by_trial(ALONE, "{}_day{}.csv"), {}),
    "folders of splits": (by_person(ALONE, names=["test/ann", "train/bob", "train/cy"], layout="{}.csv"), {}),
    "day files with an ID": (by_trial(WITH_ID, "{}_day{}.csv", NAMES), {}),
    "one file with an ID": (WITH_ID, {}),
    "an ID that numbers the rows": (by_person(ALONE.assign(id=ROWS.index)), {}),
    "a person in two spellings": (ROWS.assign(participant=["P00", *ROWS.participant[1:]]), {}),
    "a unit in the header": (scaled(9.80665, "Acceleration {} (m/s^2)"), {}),
    "a unit in the header, and no gravity": (scaled(1000, "acc_{}_mg"), {"gravity": False}),
    "a header that names m/s^2 over g": (scaled(1, "{} [m/s²]"), {}),
    "each file in its own unit": (by_person(ALONE) | {"p2.csv": scaled(1000, "{} (mg)", ALONE[800:])}, {}),
    "counts": (scaled(2048), {"units": 1 / 2048}),
    "counts, from a settings file": (scaled(256), {"units": "1/256"}),
    "float codes": (ROWS.replace({"sit": "1.0", "walk": "2.0"}), {"rename": {1: "sit", 2: "walk"}}),
    "signed codes": (ROWS.replace({"sit": "-1", "walk": "1"}), {"rename": {-1: "sit", 1: "walk"}}),
    "letter codes": (ROWS.replace({"sit": "a", "walk": "A"}), {"rename": {"a": "sit", "A": "walk"}}),
    "full-width digits": (ROWS.astype(str).map(full_width).assign(participant=ROWS.participant), {}),
    "one full-width time": (ROWS.assign(time=[full_width("0.0"), *SECONDS[1:]]), {}),
    "two clocks": (ROWS.assign(seconds_elapsed=SECONDS), {}),
    "a zone's name": (ROWS.assign(time=ROWS.time.dt.strftime("%Y-%m-%dT%H:%M:%S.%f+01:00[Europe/Paris]")), {}),
    "a zone's letters": (ROWS.assign(time=ROWS.time.dt.strftime("%Y-%m-%d %H:%M:%S.%f +0100 CET")), {}),
    "no clock": (ROWS.drop(columns="time"), {"recorded_rate": 50}),
    "no header": (ROWS.to_csv(index=False, header=False), {"columns": POSITIONS}),
    "spaces": (ROWS.assign(time=SECONDS).to_csv(index=False, sep=" "), {}),
    "columns lined up": (ROWS.assign(time=SECONDS).to_string(index=False), {}),
    "quoted line breaks": (ROWS.assign(note='said "ow",\nthen\nwent on'), {}),
    "labels beside each recording": (by_person(UNLABELLED, "{}/acc.csv") | LABEL_FILES, {"labels": "labels.csv"}),
    "labels named after each recording": (
        by_person(UNLABELLED.assign(time=SECONDS * 1000))
        | {f"{person}_labels.csv": "start_ms,stop_ms,class\n0,4000,sit\n4000,8000,walk\n" for person in PEOPLE},
        {"labels": "{}_labels.csv"},
    ),
    "one file of dated labels": (
        by_trial(UNLABELLED, "{}/day{}.csv") | {"diary.txt": DATED_LABELS},
        {"labels": "diary.txt"},
    ),
}


@pytest.mark.parametrize("kind", READ)
def test_a_kind_of_file_is_read_rightly(tmp_path, empty_cache, monkeypatch, kind):
    monkeypatch.setattr(csv_reader, "_BLOCK_BYTES", 15_001)
    files, options = READ[kind]
    assert_clean(load(tmp_path / "data", files, **options))


@pytest.mark.parametrize("codes", [("-1.0", "2.0"), ("−1", "２")])
def test_a_numeric_code_gets_its_plain_name(tmp_path, codes):
    assert load(tmp_path, ROWS.replace(["sit", "walk"], codes)).activities == ("-1", "2")


SETTLED = {
    "named folders": (by_trial(ALONE, "{0}/{0}{1}.csv", NAMES), 'person="folder"', {"person": "folder"}),
    "named trials": (by_trial(ALONE, "{}_trial{}.csv", NAMES), "regular expression", {"person": "^[^_]+"}),
    "an ID against the names": (by_person(ALONE.assign(ID=7)), 'person="file"', {"person": "file"}),
    "names against an ID": (by_trial(WITH_ID, "{}{}.csv", NAMES), "'ID'", {"columns": {"participant": "ID"}}),
    "counts": (scaled(2048), r"2\d\d\d.*Pass units, ", {"units": 1 / 2048}),
    "clocks that disagree": (ROWS.assign(t=SECONDS * 1.05), "clocks disagree", {"columns": {"time": "time"}}),
    "no clock": (ROWS.drop(columns="time"), "recorded_rate", {"recorded_rate": 50}),
    "no header": (ROWS.to_csv(index=False, header=False), "position", {"columns": POSITIONS}),
    "labels apart": (by_person(UNLABELLED, "{}/acc.csv") | LABEL_FILES, "labels=", {"labels": "labels.csv"}),
}


@pytest.mark.parametrize("kind", SETTLED)
def test_a_refusal_names_the_option_that_then_works(tmp_path, kind):
    files, message, options = SETTLED[kind]
    with pytest.raises(tsh.InputError, match=message):
        load(tmp_path, files)
    assert_clean(load(tmp_path, files, **options))


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (by_trial(ALONE, "{}_{}.csv") | {"p0_2.csv": scaled(9.8, rows=ALONE[200:400])}, {}, r"p0_2.csv.*m/s\^2"),
        (scaled(9.8), {"units": "g"}, r'units="m/s\^2"'),
        (scaled(2048, "{} (m/s^2)"), {}, "counts"),
        (ROWS, {"units": 0}, "Unknown units"),
        (ROWS, {"rename": {"wlak": "run"}}, "'wlak'.*sit, walk"),
        (ROWS.assign(time=SECONDS * 25).rename(columns={"time": "time (ms)"}), {}, "2,?000 Hz"),
        (ROWS.assign(time=SECONDS * 25), {"rate": 100}, "time_unit"),
        (ROWS.assign(time=SECONDS.where(ROWS.index % 5 > 0, "lost")), {}, "row 2: time 'lost' is not a time"),
        (by_person(ALONE), {"person": "folder"}, "finds no name in p0"),
        (by_person(ALONE), {"labels": "labels.csv"}, "p0.csv has no labels.csv"),
        (by_person(ALONE) | {"labels.csv": LABELS}, {"labels": "labels.csv"}, "which labels are those of p1"),
        (by_trial(ALONE, "{}/{}.csv") | LABEL_FILES, {"labels": "labels.csv"}, "which labels are those of p0"),
        (by_person(ALONE) | {"l.csv": DATED_LABELS.replace("P2", "P9")}, {"labels": "l.csv"}, "row 6: no recording"),
    ],
    ids=range(13),
)
def test_what_would_be_misread_is_refused(tmp_path, files, options, message):
    with pytest.raises(tsh.InputError, match=message):
        load(tmp_path, files, **options)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("run,7,8", "overlaps"),
        ("run,9,9", "not after"),
        ("run,8,9000", "outside"),
        ("run,soon,9", "start is not a time"),
        ("run,8,", "stop is not a time"),
    ],
)
def test_a_bad_interval_is_named_by_its_row(tmp_path, row, message):
    with pytest.raises(tsh.InputError, match=f"labels.csv, row 4: .*{message}"):
        load(tmp_path, {"acc.csv": UNLABELLED[:400], "labels.csv": LABELS + row}, labels="labels.csv")


def test_labels_are_read_again_when_they_change_and_count_from_the_first_row(tmp_path):
    rows = UNLABELLED[:400].assign(x=ROWS.x.where(ROWS.index >= 50))
    for stop in 3, 4:
        (tmp_path / "labels.csv").write_text(f"label,start,end\nsit,2,{stop}\n")
        cohort = load(tmp_path / "data", rows, labels=tmp_path / "labels.csv")
        assert cohort.bouts[["start", "seconds"]].to_numpy().tolist() == [[ROWS.time[100], stop - 2]]


def test_a_missing_label_file_is_not_hidden_by_the_cache(tmp_path):
    load(tmp_path, ROWS)
    with pytest.raises(tsh.InputError, match="has no diary.csv"):
        load(tmp_path, ROWS, labels="diary.csv")


def test_labels_in_a_zip(tmp_path, empty_cache):
    load(tmp_path / "data", by_person(ALONE, "{}/acc.csv") | LABEL_FILES)
    assert_clean(tsh.load_cohort("csv", zipped(tmp_path / "data"), labels="labels.csv"))


def test_signs_keep_labels_apart_and_na_is_unlabelled(tmp_path):
    cohort = load(tmp_path, own_rows(["-1", "1", "slope -5", "slope 5", "NA", "nan"]))
    assert cohort.activities == ("-1", "1", "slope -5", "slope 5")
    assert "NA into unlabelled time" in cohort.report["merged"]


def test_a_stated_unit_is_believed_of_vigorous_movement(tmp_path):
    cohort = load(tmp_path, scaled(3.3 * 9.80665), units="m/s^2")
    assert np.allclose(cohort.signal, 3.3 * ROWS[list("xyz")], atol=1e-5)


@pytest.mark.parametrize("dated", [True, False])
def test_a_bout_goes_on_across_midnight(tmp_path, dated):
    times = pd.Timestamp("2024-05-20 23:59:58") + (ROWS.time - ROWS.time[0])
    rows = ROWS.assign(time=times.dt.strftime("%H:%M:%S.%f"))
    cohort = load(tmp_path, rows.assign(Date=times.dt.date) if dated else rows[:400])
    assert set(cohort.bouts.seconds) == {4}
    assert str(cohort.bouts.start[1]) == ("2024-05-21 00:00:02" if dated else "1970-01-02 00:00:02")


@pytest.mark.parametrize(
    ("text", "reason", "count"),
    [
        (ROWS.to_csv(index=False) + "2016-11-13 02:18:08.000,0.1", "cut short at a file's end", 1),
        (ALONE[:400].to_csv(index=False) + "2016-11-13 02:18:08.000,0,0,1,wa", "cut short at a file's end", 1),
        (ROWS.assign(time=["error", *ROWS.time[1:]]), "with a time that cannot be read", 1),
        (ROWS.assign(time=[*SECONDS[:-1], "now"]), "with a time that cannot be read", 1),
        (scaled(ROWS.index % 400 >= 190), "of 0, 0, 0", 3 * 190),
    ],
    ids=range(5),
)
def test_rows_that_hold_no_sample_are_dropped_and_counted(tmp_path, text, reason, count):
    cohort = load(tmp_path, text)
    assert sum(cohort.report["dropped"].values()) == cohort.report["dropped"][reason] == count
    assert (cohort.rate, cohort.activities) == (50, ("sit", "walk"))


def test_a_side_table_is_skipped_and_reported(tmp_path, capsys):
    assert_clean(load(tmp_path, by_person(ALONE, names=NAMES) | {"ages.csv": "subject,age\nann,30\n"}))
    assert "no recording: ages.csv" in capsys.readouterr().err


def arrival_times(batch, every, spacing, digits):
    """40 s at 200 Hz, with a true gap of 1 s halfway. Of `every` so many samples, a `batch` arrives with its last."""
    index = np.arange(8000)
    taken = index / 200 + (index >= 4000)
    last = np.where(index % every >= every - batch, index - index % every + every - 1, index)
    delay = np.random.default_rng(0).uniform(0, 0.002, len(index))
    return (taken[last] + delay[last] - (last - index) * spacing).round(digits)


@pytest.mark.parametrize("arrival", [(10, 50, 3e-4, 3), (10, 50, 2e-3, 6), (20, 20, 1e-4, 6), (100, 100, 1e-4, 6)])
def test_a_bursty_clock_gives_the_sensors_rate_and_keeps_true_gaps(tmp_path, empty_cache, monkeypatch, arrival):
    monkeypatch.setattr(csv_reader, "_BLOCK_BYTES", 100_000)
    rows = own_rows(["sit"], people=1, rows=8000).assign(time=arrival_times(*arrival))
    cohort = load(tmp_path / "data", rows)
    assert (cohort.rate, list(cohort.bouts.seconds), cohort.report["evened"]) == (200, [20, 20], ["p0"])
    assert np.allclose(cohort.signal, rows[list("xyz")])


def test_short_recordings_with_pauses_are_not_taken_for_bursts(tmp_path):
    cohort = load(tmp_path, ROWS.assign(time=SECONDS + SECONDS.index % 400 // 50 * 2))
    assert (cohort.rate, set(cohort.bouts.seconds), cohort.report["evened"]) == (50, {1}, [])


def test_a_newer_reader_reads_again_and_the_older_benchmark_opens(tmp_path, empty_cache, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(own, "READER_VERSION", 1)
        older.setattr("tsh.data.own.staging.MISSING_NAMES", ())
        misread = load(tmp_path / "data", own_rows(["sit", "NA", "walk"]))
    bench = tsh.generate(misread, [2], ["counting"], {"test": 2})
    bench.save(tmp_path / "saved")
    assert tsh.load_cohort("csv", tmp_path / "data").activities == ("sit", "walk") != misread.activities
    assert tsh.load_benchmark(tmp_path / "saved").table.equals(bench.table)


@pytest.fixture
def shared(real_data):
    if not (real_data.parent / "cases").is_dir():
        pytest.skip("there are no cases beside TSH_TEST_DATA")
    return real_data.parent


def test_a_released_cohort_is_read_again_to_the_same_hash(shared, tmp_path, empty_cache):
    released = shared / "released" / "61f2d64"
    shutil.copytree(released / "cache", empty_cache)
    for folder in empty_cache, empty_cache / "cohorts":
        folder.chmod(0o755)
    still = ["sitting", "standing", "lying", "reading"]
    cohort = tsh.load_cohort("csv", released / "recordings.csv.gz", sedentary=still)
    assert len(list(empty_cache.glob("cohorts/*"))) == 2
    assert tsh.load_benchmark(released / "benchmark").cohort.hash == cohort.hash


CODES = {1: "sitting", 2: "walking"}
USUAL = {"rate": 50, "bouts": [6] * 6, "g": 1, "dropped": 0, "activities": ("sitting", "walking")}
CASES = {
    "folder_per_person": ({}, {"bouts": [2] * 18}),
    "bursty_clock": ({}, {"rate": 200, "bouts": [4] * 6}),
    "unit_in_header_no_gravity": ({"gravity": False}, {"g": 0.2}),
    "unit_in_header": ({}, {}),
    "float_codes": ({"rename": CODES}, {"bouts": [4] * 6}),
    "signed_codes": ({"rename": {-1: None, **CODES}}, {"bouts": [4] * 6}),
    "na_labels": ({}, {"bouts": [4] * 6}),
    "date_and_time": ({}, {"day": "2024-05-20"}),
    "kilohertz_ms_clock": ({"rate": 100}, {"rate": 100, "bouts": [0.5] * 6}),
    "sleep_zeros": ({}, {"bouts": [1, 6] * 3, "dropped": 750}),
    "counts_2048": ({"units": 1 / 2048}, {}),
    "vigorous": ({"units": "m/s^2"}, {"g": 3.3, "bouts": [12] * 3, "activities": ("jumping",)}),
    "sensor_logger": ({}, {"day": "2024-05-20"}),
    "no_header": ({"columns": {"time": 0, "x": 1, "y": 2, "z": 3, "activity": 4}}, {}),
    "no_clock": ({"recorded_rate": 50}, {}),
    "spaces": ({}, {}),
    "side_table": ({}, {"skipped": ["subjects_info.csv"]}),
    "cut_last_row": ({}, {"dropped": 3}),
    "label_intervals": ({"labels": "labels.csv"}, {}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_collected_case_gives_its_stated_result(shared, name):
    options, right = CASES[name][0], USUAL | CASES[name][1]
    cohort = tsh.load_cohort("csv", shared / "cases" / "recordings" / name, **options)
    assert np.median(np.linalg.norm(cohort.signal, axis=1)) == pytest.approx(right.pop("g"), rel=0.05)
    found = {
        "rate": cohort.rate,
        "bouts": list(cohort.bouts.seconds),
        "dropped": sum(cohort.report["dropped"].values()),
        "activities": cohort.activities,
        "day": str(cohort.bouts.start[0].date()),
        "skipped": cohort.report["skipped_files"],
    }
    assert {key: found[key] for key in right} == right and cohort.participants == ("p1", "p2", "p3")
