import gzip
import unicodedata

import numpy as np
import pandas as pd
import pytest

import tsh
from tests.files import own_rows, zipped
from tsh.data import csv_reader

ROWS = own_rows()
MS = ROWS.time.astype("datetime64[ms]").astype("int64")


def load(folder, content, name="rows.csv", **options):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tsh.load_cohort("csv", folder / name, **options)


def timed(form):
    return ROWS.assign(time=ROWS.time.dt.strftime(form))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return load(tmp_path_factory.mktemp("clean"), ROWS)


def test_a_clean_file_is_kept_as_it_is(clean):
    assert (clean.rate, clean.participants, clean.regimes) == (50, ("p0", "p1", "p2"), {})
    assert clean.activities == ("Café", "run", "sit", "walk") and set(clean.bouts.seconds) == {4}
    assert np.array_equal(clean.signal, ROWS[["x", "y", "z"]].astype("float32"))
    assert clean.bouts.start[0] == ROWS.time[0] and clean.report["rows"] == len(ROWS)


NAMES = {
    "time": "Timestamp",
    "x": "Acc X (g)",
    "y": "acc_y",
    "z": "Z-axis",
    "activity": "LABEL",
    "participant": "Subject",
}
RESAVED = {
    "semicolons": ROWS.to_csv(index=False, sep=";", decimal=","),
    "tabs": ROWS.to_csv(index=False, sep="\t"),
    "windows": "\ufeff" + ROWS.to_csv(index=False, lineterminator="\r\n"),
    "old mac": ROWS.to_csv(index=False, lineterminator="\r"),
    "quoted decimal commas": ROWS.to_csv(index=False, decimal=",", quoting=1),
    "spaces": ROWS.to_csv(index=False).replace(",", ", "),
    "other names": ROWS.rename(columns=NAMES).assign(battery=1).to_csv(),
    "title": "Wrist study; March, 2024;;;;\n;;;;;\n" + ROWS.to_csv(index=False, sep=";"),
    "empty rows": ROWS.to_csv(index=False).replace("\n", "\n\n", 3).replace("\n\n", "\n  \n", 1) + ",,,,,\n,,\n",
    "decomposed accents": unicodedata.normalize("NFD", ROWS.to_csv(index=False)),
    "interleaved": ROWS.sort_values("time", kind="stable"),
    "every row twice": ROWS.loc[ROWS.index.repeat(2)],
    "iso with a zone": timed("%Y-%m-%dT%H:%M:%S.%f+01:00"),
    "trimmed zeros": ROWS.assign(time=ROWS.time.map(pd.Timestamp.isoformat)),
    "day first": timed("%d.%m.%Y %H:%M:%S,%f"),
    "month first": timed("%m/%d/%Y %I:%M:%S.%f %p"),
    "month names": timed("%d-%b-%Y %H:%M:%S.%f"),
    "unix s": ROWS.assign(time=MS / 1000),
    "unix ms": ROWS.assign(time=MS),
    "unix ns": ROWS.assign(time=MS * 10**6),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_file_as_people_save_it_gives_the_same_cohort(tmp_path, monkeypatch, clean, form):
    monkeypatch.setattr(csv_reader, "_BLOCK_BYTES", 50_001)
    assert load(tmp_path, RESAVED[form]).hash == clean.hash


def test_gzip_parquet_folders_and_zips_give_the_same_cohort(tmp_path, clean):
    assert load(tmp_path, gzip.compress(ROWS.to_csv().encode()), "rows.csv.gz").hash == clean.hash
    assert load(tmp_path, ROWS.to_parquet(), "rows.parquet").hash == clean.hash
    for layout in "flat/{}.CSV", "nested/{}/wrist.csv":
        for person, rows in ROWS.groupby("participant"):
            (path := tmp_path / layout.format(person)).parent.mkdir(parents=True, exist_ok=True)
            rows.drop(columns="participant").to_csv(path, index=False)
        folder = tmp_path / layout.partition("/")[0]
        assert tsh.load_cohort("csv", folder).hash == tsh.load_cohort("csv", zipped(folder)).hash == clean.hash


AMBIGUOUS = {
    "m/s^2": (ROWS.assign(**{a: ROWS[a] * 9.80665 for a in "xyz"}), r'units="m/s\^2"', {"units": "m/s^2"}),
    "milli-g": (ROWS.assign(**{a: ROWS[a] * 1000 for a in "xyz"}), 'units="mg"', {"units": "mg"}),
    "day or month": (timed("03/04/%Y %H:%M:%S.%f"), "row 2: .*dayfirst=True", {"dayfirst": True}),
    "whole seconds": (timed("%Y-%m-%d %H:%M:%S"), "too coarse.*recorded_rate", {"recorded_rate": 50}),
    "whole unix seconds": (ROWS.assign(time=MS // 1000), "too coarse", {"recorded_rate": 50}),
    "a name of its own": (
        ROWS.rename(columns={"x": "lateral"}),
        "no column x.*'lateral'",
        {"columns": {"x": "Lateral"}},
    ),
    "two labels": (ROWS.assign(label=1), "more than one.*'label'", {"columns": {"activity": "activity"}}),
    "excel's encoding": (ROWS.to_csv().encode("cp1252"), 'encoding="cp1252"', {"encoding": "cp1252"}),
    "unicode text": (ROWS.to_csv(sep="\t").encode("utf-16"), 'encoding="utf-16"', {"encoding": "utf-16"}),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_an_ambiguous_file_names_the_option_that_settles_it(tmp_path, clean, case):
    content, message, options = AMBIGUOUS[case]
    with pytest.raises(tsh.InputError, match=message):
        load(tmp_path, content)
    cohort = load(tmp_path, content, **options)
    assert np.allclose(cohort.signal, clean.signal, atol=1e-6) and cohort.rate == 50
    assert cohort.bouts.drop(columns="start").equals(clean.bouts.drop(columns="start"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (ROWS.astype({"y": str}).replace({"y": {str(ROWS.y[0]): "oops"}}), {}, "row 2: y 'oops' is not a number"),
        (ROWS.assign(time="noon"), {}, "row 2: time 'noon' is not a time"),
        (ROWS.assign(time=ROWS.index), {}, "several units.*time_unit"),
        (ROWS[::-1], {}, "goes back"),
        (ROWS.assign(activity=ROWS.index), {}, "past a limit"),
        (ROWS.assign(activity=""), {}, "No row has"),
        ("x" * 2_000_000, {}, "a row of more than"),
        ("", {}, "no column time"),
        (ROWS, {"sedentary": ["siting"]}, "'siting'.*sit, walk"),
        (ROWS, {"unit": "g"}, "columns, units, rate"),
        (ROWS, {"rate": 0}, "rate must be"),
    ],
    ids=range(11),
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, empty_cache, content, options, message):
    with pytest.raises(tsh.InputError, match=message):
        load(tmp_path, content, **options)
    assert not list(empty_cache.rglob("*"))


def test_jitter_repeats_gaps_and_holes_are_handled_and_reported(tmp_path, capsys):
    rows = ROWS.assign(time=MS + np.random.default_rng(0).integers(-4, 5, len(ROWS)))
    rows.loc[100, "time"], rows.loc[300, "x"] = rows.time[99], np.nan
    rows.loc[500:799, "time"] += 60_000
    rows.loc[700:799, "activity"] = " WALK"
    cohort = load(tmp_path, rows)
    assert cohort.rate == 50 and len(cohort.signal) == len(ROWS) - 2
    assert list(cohort.bouts.seconds[:6]) == [3.98, 3.98, 2, 2, 2, 2]
    printed = capsys.readouterr().err
    assert all(words in printed for words in ("1 with a repeated time", "1 with a missing value", "WALK into walk"))


@pytest.mark.parametrize("rate", [20, 80])
def test_resampling_keeps_slow_rhythms_and_drops_those_too_fast(tmp_path, monkeypatch, rate):
    monkeypatch.setattr("tsh.data.own.staging.CHUNK", 1500)
    t = np.arange(2000) / 50
    rows = pd.DataFrame({"t": t, "x": np.sin(2 * np.pi * t) / 4, "y": np.sin(30 * np.pi * t) / 4, "z": 1, "label": "a"})
    cohort = load(tmp_path, rows, rate=rate)
    assert list(cohort.bouts.seconds) == [40]
    assert np.abs(cohort.signal[:, 0] - np.sin(2 * np.pi * np.arange(40 * rate) / rate) / 4).max() < 0.03
    assert (cohort.signal[:, 1].std() < 0.02) == (rate == 20)


@pytest.mark.parametrize("slip", ["WALK", "walk.", " walk\0"])
def test_a_slip_in_one_row_takes_the_commonest_spelling(tmp_path, clean, slip):
    assert load(tmp_path, ROWS.assign(activity=[slip, *ROWS.activity[1:]]).to_csv(index=False)).hash == clean.hash


def test_any_name_stays_text_and_can_be_answered(tmp_path):
    names = ["=1+1", "NA", 'a, "b"', "$x^$", "{0}", "跑步", "7", "Ärger (zu Fuß)", "no", "<b>#1</b>", "run.", "maybe"]
    cohort = load(tmp_path, own_rows(names), sedentary=names[:6], rename={"NA": "NA"})
    assert set(cohort.activities) == set(names)
    bench = tsh.generate(cohort, [2.56], sizes={"test": 30})
    assert bench.infeasible.empty and tsh.evaluate(tsh.solver(bench), bench).correct.all()


def test_a_name_that_no_answer_could_give_is_refused_until_renamed(tmp_path):
    rows = own_rows(["walk", "--", "sit", "0"])
    with pytest.raises(tsh.InputError, match="'--'.*rename"):
        tsh.generate(load(tmp_path, rows), [2], sizes={"test": 1})
    assert load(tmp_path, rows, rename={"--": "run", 0: None}).activities == ("run", "sit", "walk")


def test_wisdm_inside_the_official_archive(tmp_path):
    (tmp_path / "wisdm-dataset").mkdir()
    (tmp_path / "outer").mkdir()
    rows = [("A", 9 * 10**13 + i * 49_500_000) for i in range(200)] + [("D", 10**12 + i * 10**7) for i in range(1000)]
    lines = [f"1600,{letter},{clock},0.1,9.8,0.2;\n" for letter, clock in rows]
    (tmp_path / "wisdm-dataset" / "data_1600_accel_watch.txt").write_text("".join(lines))
    zipped(tmp_path / "wisdm-dataset").rename(tmp_path / "outer" / "wisdm-dataset.zip")
    cohort = tsh.load_cohort("wisdm", zipped(tmp_path / "outer"))
    assert cohort.bouts[["activity", "seconds"]].to_numpy().tolist() == [["walking", 10], ["sitting", 10]]
    assert np.allclose(cohort.signal[:, 1], 1, atol=0.01)


def test_real_wisdm(real_data):
    cohort = tsh.load_cohort("wisdm", real_data / "wisdm-dataset.zip")
    assert (cohort.rate, len(cohort.participants), len(cohort.activities)) == (20, 12, 18)
    seconds = cohort.bouts.groupby(["participant", "activity"]).seconds.sum()
    assert 170 < seconds["1608", "pasta"] < 190 and 175 < seconds.median() < 185
    bench = tsh.generate(cohort, [2.56, 900], sizes={"test": 4})
    assert bench.infeasible.empty and tsh.evaluate(tsh.solver(bench), bench).correct.all()
