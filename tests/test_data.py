import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import tsh
from tests.files import capture24_rows, sensor_rows, write_capture24, write_selfback, zipped
from tsh.data import capture24, csv_reader

RUNS = [("sleep", 300), (None, 50), ("sleep", 100), ("walking", 200)]


def load(folder, *people):
    return tsh.load_cohort("capture24", write_capture24(folder, people))


@pytest.mark.parametrize("block_bytes", [1 << 22, 997, 1])
def test_bouts_end_at_a_new_label_a_missing_one_and_a_jump(tmp_path, empty_cache, monkeypatch, block_bytes):
    monkeypatch.setattr(csv_reader, "_BLOCK_BYTES", block_bytes)
    rows = capture24_rows(RUNS)
    rows.loc[600:, "time"] = rows.time[600:].str.replace(" 02:", " 05:")
    cohort = load(tmp_path, rows)
    assert list(zip(cohort.bouts.activity, cohort.bouts.seconds, cohort.bouts.start.astype(str), strict=True)) == [
        ("sleep", 3.0, "2016-11-13 02:18:00.000"),
        ("sleep", 1.0, "2016-11-13 02:18:03.500"),
        ("walking", 1.5, "2016-11-13 02:18:04.500"),
        ("walking", 0.5, "2016-11-13 05:18:06.000"),
    ]
    assert np.array_equal(cohort.signal, rows[["x", "y", "z"]])
    assert (cohort.rate, cohort.participants, cohort.grid) == (100, ("P001",), None)


def test_zip_and_folder_share_one_cache_entry_until_the_content_changes(tmp_path, empty_cache):
    folder = write_capture24(tmp_path / "data", [capture24_rows(RUNS)])
    first = tsh.load_cohort("capture24", zipped(folder))
    assert tsh.load_cohort("capture24", folder / "capture24").hash == first.hash
    assert len(list(empty_cache.glob("cohorts/*"))) == 1
    assert load(folder, capture24_rows(RUNS, seed=1)).hash != first.hash


@pytest.mark.parametrize(
    "resave",
    [
        lambda rows: "\ufeff" + rows.to_csv(index=False, lineterminator="\r\n"),
        lambda rows: rows.to_csv(index=False, sep=";", decimal=","),
        lambda rows: rows.to_csv(index=False, sep="\t"),
        lambda rows: rows.to_csv(index=False, quoting=1),
        lambda rows: rows.rename(columns=str.upper).assign(ANNOTATION=rows.annotation.str.title()).to_csv(index=False),
        lambda rows: rows[["annotation", "z", "y", "x", "time"]].to_csv(),
        lambda rows: "Wrist export\n\n" + rows.to_csv(index=False).replace("\n", "\n\n", 5) + ",,,,\n\n",
        lambda rows: rows.assign(time=rows.time.str.replace(" ", "T")).to_csv(index=False).rstrip(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_cohort(tmp_path, resave):
    rows = capture24_rows(RUNS)
    assert load(tmp_path / "a", resave(rows)).hash == load(tmp_path / "b", rows).hash


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("annotation", "juggling", "row 403: unknown annotation 'juggling'"),
        ("x", "oops", "row 403: .*oops"),
        ("y", "", "row 403: y is empty"),
        ("z", "inf", "row 403: z is empty or not finite"),
        ("time", "01/02/2016 02:18", "row 403: .*01/02/2016"),
    ],
)
def test_a_bad_value_is_named_with_its_file_and_row(tmp_path, monkeypatch, column, value, message):
    monkeypatch.setattr(csv_reader, "_BLOCK_BYTES", 5000)
    rows = capture24_rows(RUNS).astype(str)
    rows.loc[400, column] = value
    with pytest.raises(tsh.InputError, match=f"P001.csv.gz, {message}"):
        load(tmp_path, rows.to_csv(index=False).replace("\n", "\n\n", 1))


def test_missing_columns_and_truncated_files_are_named(tmp_path):
    rows = capture24_rows(RUNS)
    with pytest.raises(tsh.InputError, match="P001.csv.gz, row 1: the header has no column y"):
        load(tmp_path / "a", rows.drop(columns="y"))
    with pytest.raises(tsh.InputError, match="P001.csv.gz, row 651: Expected 5 columns"):
        load(tmp_path / "b", rows.to_csv(index=False)[:-50])
    folder = write_capture24(tmp_path / "c", [rows])
    for path, source in (zipped(folder), folder.with_suffix(".zip")), (folder / "capture24/P001.csv.gz", folder):
        path.write_bytes(path.read_bytes()[:-500])
        with pytest.raises(tsh.InputError, match=f"{path.name}.* truncated"):
            tsh.load_cohort("capture24", source)


def test_an_interrupted_ingest_resumes_and_never_looks_whole(tmp_path, empty_cache, monkeypatch):
    folder = write_capture24(tmp_path / "data", [capture24_rows(RUNS, seed) for seed in range(3)])
    opened, blocks = [], capture24._blocks

    def dying(member, codes):
        opened.append(member.name.name[:4])
        yield from blocks(member, codes)
        if len(opened) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(capture24, "_blocks", dying)
    with pytest.raises(KeyboardInterrupt):
        tsh.load_cohort("capture24", folder)
    assert not list(empty_cache.rglob("cohort.json"))
    resumed = tsh.load_cohort("capture24", folder)
    assert opened == ["P001", "P002", "P002", "P003"]
    monkeypatch.setenv("TSH_CACHE", str(tmp_path / "other"))
    unbroken = tsh.load_cohort("capture24", folder)
    assert resumed.hash == unbroken.hash and np.array_equal(resumed.signal, unbroken.signal)


def test_selfback_takes_wrist_files_wherever_they_lie(tmp_path):
    folder = write_selfback(tmp_path / "outer" / "inner", people=2)
    clean = tsh.load_cohort("selfback", folder / "selfBACK" / "w")
    for litter in "selfBACK/t/lying/000.csv", "__MACOSX/w/lying/._000.csv":
        (folder / litter).parent.mkdir(parents=True)
        sensor_rows(5).to_csv(folder / litter)
    cohort = tsh.load_cohort("selfback", zipped(folder.parent))
    assert (cohort.hash, len(cohort.bouts), cohort.grid) == (clean.hash, 18, 1 / 64)


def test_a_cohort_of_a_later_format_is_refused(empty_cache):
    tsh.load_cohort("simulated", participants=1, hours=0.01)
    (path,) = empty_cache.rglob("cohort.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    with pytest.raises(tsh.InputError, match="version 99"):
        tsh.load_cohort("simulated", participants=1, hours=0.01)


def test_the_simulated_cohort_is_shaped_like_capture24(cohort):
    assert (cohort.bouts.groupby("participant").activity.nunique() == 10).all()
    assert cohort.bouts.seconds.sum() * cohort.rate / len(cohort.signal) == pytest.approx(0.7, abs=0.01)


def test_151_people_split_as_in_the_paper():
    splits = tsh.load_cohort("simulated", participants=151, hours=0.01, rate=10).splits
    assert [len(people) for people in splits.values()] == [100, 25, 26]
    assert len({person for people in splits.values() for person in people}) == 151


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "selfbak"}, "simulated, capture24, selfback"),
        ({"people": 3}, "participants, hours"),
        ({"hours": -1}, "hours must be"),
        ({"path": "x.zip"}, "reads no file"),
        ({"name": "selfback", "path": "nowhere.zip"}, "nowhere.zip does not exist"),
    ],
)
def test_bad_arguments_say_what_is_valid(arguments, message):
    with pytest.raises(tsh.InputError, match=message):
        tsh.load_cohort(**arguments)


def test_a_cohort_that_cannot_fit_is_refused_before_it_is_begun(empty_cache, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=1e12))
    with pytest.raises(tsh.InputError, match="needs 7,257.6 GB"):
        tsh.load_cohort("simulated", participants=1000, hours=168, rate=1000)
    labels = pd.DataFrame({"recording": ["0"], "start": 0, "stop": 1, "activity": "a"})
    with pytest.raises(tsh.InputError, match="more than 100,000 people"):
        tsh.make_cohort(dict.fromkeys(range(100_001), np.zeros((9, 1))), labels, rate=1)


def test_import_loads_no_heavy_library():
    code = "import sys, tsh; print({'torch', 'xgboost', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_real_selfback(real_data):
    cohort = tsh.load_cohort("selfback", real_data / "selfback.zip")
    assert (len(cohort.signal), len(cohort.bouts), cohort.grid) == (4_969_634, 34 * 9, 1 / 64)
    bench = tsh.generate(cohort, sizes={"test": 4})
    assert bench.infeasible.empty and len(bench) == 60 * 4
    assert tsh.evaluate(tsh.solver(bench), bench).correct.all()


def test_every_real_capture24_annotation_gets_the_papers_class(real_data, tmp_path):
    real = real_data / "capture24" / "annotation-label-dictionary.csv"
    dictionary = pd.read_csv(real)
    folder = write_capture24(tmp_path, [sensor_rows(len(dictionary)).assign(annotation=dictionary.annotation)])
    (folder / "capture24" / real.name).write_bytes(real.read_bytes())
    bouts = tsh.load_cohort("capture24", folder).bouts
    labels = np.repeat(bouts.activity.to_numpy(), (bouts.seconds * 100).round().astype(int))
    assert list(labels) == list(dictionary["label:WillettsSpecific2018"])
