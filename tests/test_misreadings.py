"""Other sensors, odd clocks and odd label files give the right cohort, or a refusal whose advice then gives it."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

import tsh
from tests.project import ROOT
from tests.test_recordings import (
    ALONE,
    LABELS,
    PEOPLE,
    ROWS,
    SECONDS,
    UNLABELLED,
    assert_clean,
    by_person,
    load,
    scaled,
)
from tsh.data import csv_reader

NOISE = np.random.default_rng(1).normal(0, 0.6, (len(ROWS), 3))
TURNING = ROWS.assign(x=NOISE[:, 0], y=NOISE[:, 1], z=NOISE[:, 2])
MS = ROWS.time.astype("datetime64[ms]").astype("int64")
ELAPSED = pd.to_timedelta((SECONDS * 1000).round(), unit="ms")
NOTES = "".join(f"Note {i},{i}\n" for i in range(150)) + "Gain,25100,25200,25300\n\n"
POSITIONS = {"time": 0, "x": 1, "y": 2, "z": 3, "activity": 4, "participant": 5}


def timed(form, later=0, rows=ROWS):
    return rows.assign(time=(rows.time + pd.Timedelta(seconds=later)).dt.strftime(form))


def with_other(name, rows):
    return by_person(ALONE, "{}/wrist.csv") | by_person(rows.drop(columns="participant"), "{}/" + name)


def tagged(column, ours, theirs, rows=TURNING):
    other = rows.assign(time=ROWS.time + pd.Timedelta("8ms"), **{column: theirs})
    return pd.concat([ROWS.assign(**{column: ours}), other])


def labelled(labels, rows=UNLABELLED):
    return by_person(rows, "{}/acc.csv") | {f"{person}/labels.csv": labels for person in PEOPLE}


def intervals(start, middle, stop):
    return f"label,start,end\nsit,{start},{middle}\nwalk,{middle},{stop}\n"


def across_summer_time(rows):
    """The clocks go forward 2 s in."""
    times = pd.Timestamp("2024-03-31 00:59:58Z") + ELAPSED
    return rows.assign(time=times.dt.tz_convert("Europe/London").map(pd.Timestamp.isoformat))


def by_activity(layout):
    parts = ROWS.groupby(["participant", "activity"])
    return {layout.format(*key): rows.drop(columns=["participant", "activity"]) for key, rows in parts}


SPELLINGS = {
    "minutes and seconds, across the hour": timed("%M:%S.%f", 41 * 60 + 57, ROWS[:400]),
    "pandas' durations": ROWS.assign(time=ELAPSED.astype(str)),
    "Python's durations": ROWS.assign(time=[str(time.to_pytimedelta()) for time in ELAPSED + pd.Timedelta("86398s")]),
    "ISO durations": ROWS.assign(time=[f"PT{second:.2f}S" for second in SECONDS]),
    "hours past 24": ROWS.assign(time=[f"25:00:{second:05.2f}" for second in SECONDS]),
    "a unit in each cell": ROWS.assign(time=[f"{second * 1000:.0f} ms" for second in SECONDS]),
    "minutes in the header": ROWS.assign(time=SECONDS / 60).rename(columns={"time": "Time (min)"}),
    "AM and PM": timed("%I:%M:%S.%f %p", 12 * 3600),
    "a spreadsheet's days": ROWS.assign(time=MS / 86_400_000 + 25_569),
    "ticks of .NET": ROWS.assign(time=(MS + 62_135_596_800_000) * 10_000),
    "digits alone": timed("%Y%m%d%H%M%S%f", 57),
    "hours, minutes and seconds as one number": timed("%H%M%S.%f", 41 * 60 + 57),
    "dots": timed("%Y-%m-%dT%H.%M.%S.%f"),
    "dashes": timed("%Y-%m-%d_%H-%M-%S-%f"),
    "C's asctime": timed("%a %b %d %H:%M:%S.%f %Y"),
    "JavaScript's": timed("%a %b %d %Y %H:%M:%S.%f GMT+0530 (India Standard Time)"),
    "summer time": across_summer_time(ROWS),
    "summer time beside Unix time": across_summer_time(ROWS).assign(timestamp=MS),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_time_is_read_however_it_is_spelt(tmp_path, empty_cache, monkeypatch, spelling):
    monkeypatch.setattr(csv_reader, "_BLOCK_BYTES", 15_001)
    cohort = load(tmp_path / "data", rows := SPELLINGS[spelling])
    assert cohort.rate == 50 and list(cohort.bouts.seconds) == [4] * (len(rows) // 200)
    assert len({run.recording for run in cohort._runs}) == len(rows) // 400


@pytest.mark.parametrize(
    ("rows", "options", "start"),
    [
        (SPELLINGS["a spreadsheet's days"], {}, "2016-11-13 02:18"),
        (SPELLINGS["ticks of .NET"], {}, "2016-11-13 02:18"),
        (SPELLINGS["JavaScript's"], {}, "2016-11-13 02:18"),
        (timed("%H%M%S.%f", 58), {}, "1970-01-01 02:18:58"),
        (ROWS.assign(time=MS), {"timezone": "Asia/Tokyo"}, "2016-11-13 11:18"),
    ],
    ids=range(5),
)
def test_the_clock_is_the_wearers(tmp_path, rows, options, start):
    assert load(tmp_path, rows, **options).bouts.start[0].round("s") == pd.Timestamp(start)


CSV = ROWS.to_csv(index=False)
WITH_LABELS = {"labels": "labels.csv"}
NO_CLOCK = WITH_LABELS | {"recorded_rate": 50}
READ = {
    "a gyroscope's file": (with_other("Gyroscope.csv", TURNING), {"person": "folder"}),
    "a gyroscope's unit": (with_other("b.csv", scaled(1, "{} (rad/s)", TURNING)), {"person": "folder"}),
    "gravity alone": (with_other("Gravity.csv", ROWS), {"person": "folder"}),
    "a person called Magnus": (by_person(ALONE, names=["maggie", "magnus", "utah"]), {}),
    "a device for each person": (ROWS.assign(device_id="AX" + ROWS.participant, position=ROWS.activity), {}),
    "notes and no header": (NOTES + CSV.partition("\n")[2], {"columns": POSITIONS}),
    "a key beside files with no header": (
        {"rows.txt": CSV.partition("\n")[2], "key.txt": "walking = A\nsitting = B"},
        {"columns": POSITIONS},
    ),
    "notes, a header and positions": (NOTES + CSV, {"columns": POSITIONS}),
    "a separator after some rows": (CSV.replace("p1\n", "p1,\n").replace("p2\n", "p2,,\n"), {}),
    "a separator after the header": (CSV.replace("\n", ",\n", 1), {}),
    "a semicolon after the last value": (ROWS.iloc[:, [5, 4, 0, 1, 2, 3]].to_csv(lineterminator=";\n"), {}),
    "several extensions": (
        {"p0.csv": ALONE[:400], "p1.log": ALONE[400:800], "p2.DAT": ALONE[800:], "README.txt": "1 2 3\n4 5 6"},
        {},
    ),
    "activities in folders": (by_activity("{1}/{0}.csv"), {"activity": "folder", "person": "file"}),
    "activities by a pattern": (by_activity("{0}_{1}.csv"), {"activity": "_(.*)"}),
    "durations": (labelled("onset,duration,label\n0,4,sit\n4,4,walk\n"), WITH_LABELS),
    "elapsed labels": (labelled(intervals("0:00:00", "0:00:04", "0:00:08")), WITH_LABELS),
    "labels in minutes and seconds": (labelled(intervals("0:00", "0:04", "0:08")), WITH_LABELS),
    "labels by the time of day": (labelled(intervals("02:18:00", "02:18:04", "02:18:08")), WITH_LABELS),
    "labels across midnight": (
        labelled(intervals("23:59:58", "00:00:02", "00:00:06"), timed("%F %T.%f", 78_118, UNLABELLED)),
        WITH_LABELS,
    ),
    "labels with a column of dates": (
        labelled("date,from,to,label\n13/11/2016,2:18:00,2:18:04,sit\n13/11/2016,2:18:04,2:18:08,walk"),
        WITH_LABELS,
    ),
    "labels in a zone, on Unix time": (
        labelled(intervals(*(f"2016-11-12T21:18:0{s}-05:00" for s in "048")), UNLABELLED.assign(time=MS)),
        WITH_LABELS,
    ),
    "labels in a zone, on a local clock": (
        labelled(intervals(*(f"2016-11-13T02:18:0{s}+01:00" for s in "048"))),
        WITH_LABELS,
    ),
    "local labels across summer time": (
        labelled(
            intervals(*(f"2024-03-31 {t}" for t in ("00:59:58", "02:00:02", "02:00:06"))),
            across_summer_time(UNLABELLED),
        ),
        WITH_LABELS,
    ),
    "dated labels with no header": (
        labelled(
            "".join(f"2016-11-13 02:18:0{s},2016-11-13 02:18:0{s + 4},{a}\n" for s, a in ((0, "sit"), (4, "walk")))
        ),
        WITH_LABELS | {"columns": {"start": 0, "stop": 1, "activity": 2}},
    ),
}


@pytest.mark.parametrize("kind", READ)
def test_a_kind_of_file_is_read_rightly(tmp_path, kind):
    files, options = READ[kind]
    assert_clean(load(tmp_path, files, **options))


def follow(folder, files, options, advice, blanks=()):
    """Is refused, then passes the options that the message spells, with `blanks` in place of its dots."""
    with pytest.raises(tsh.InputError) as refusal:
        load(folder, files, **options)
    (spelt,) = set(re.findall(advice, str(refusal.value)))
    for blank in blanks:
        assert repr(blank) in str(refusal.value)
        spelt = spelt.replace("...", repr(blank), 1)
    call = ast.parse(f"f({spelt.replace(' and the unit, as ', ', ')})", mode="eval").body
    return load(folder, files, **options | {word.arg: ast.literal_eval(word.value) for word in call.keywords})


RENAMED = dict(zip(POSITIONS, ["Uhr", "A", "B", "C", "Task", "participant"], strict=True))
ADVISED = {
    "rows of a gyroscope": (tagged("sensor", "ACC", "GYR").sort_values("time"), {}, "where={.*?}", ["ACC"]),
    "rows of an ankle": (tagged("location", "wrist", "ankle", ROWS).sort_values("time"), {}, "where={.*?}", ["wrist"]),
    "one sensor after another": (tagged("type", 1, 4, ROWS), {}, "where={.*?}", ["1"]),
    "an ankle's file": (with_other("ankle.csv", ROWS), {"person": "folder"}, 'files="wrist"', []),
    "an ankle's file, with no dates": (
        by_person(ALONE.assign(time=SECONDS), "{}/wrist.csv") | by_person(ALONE.assign(time=SECONDS), "{}/ankle.csv"),
        {"person": "folder"},
        'files="wrist"',
        [],
    ),
    "an unnamed gyroscope": (with_other("b.csv", TURNING), {"person": "folder"}, 'files="wrist"', []),
    "an unnamed magnetometer": (with_other("b.csv", scaled(0.5)), {"person": "folder"}, 'files="wrist"', []),
    "an unknown extension": (by_person(ALONE, "{}.out") | {"README.txt": "Hello"}, {}, 'files=".*?"', []),
    "a header under padded notes": (
        "Tag:,left,,,,,,,\n\n" + ROWS.rename(columns=RENAMED).to_csv(index=False),
        {},
        "(?<=row 3: the header has no column time, x, y, z, activity. Pass )columns={.*?}",
        ["Uhr", "A", "B", "C", "Task"],
    ),
    "notes and no header": (
        {name: NOTES + rows.to_csv(index=False, header=False) for name, rows in by_person(ALONE).items()},
        {},
        "columns={.*?}",
        range(5),
    ),
    "labels with no header": (labelled(LABELS.partition("\n")[2]), WITH_LABELS, "columns={.*?}", [1, 2, 0]),
    "activities in names": (by_activity("{}/{}_take1.csv"), {}, 'activity="file"', []),
    "a count of rows": (ROWS.assign(time=ROWS.index), {"recorded_rate": 50}, "columns={.*?}", []),
    "labels on a clock that began earlier": (
        labelled(LABELS, UNLABELLED.assign(time=SECONDS + 500)),
        WITH_LABELS,
        'label_times="elapsed"',
        [],
    ),
    "local labels on Unix time": (
        labelled(intervals(*(f"2016-07-13 03:18:0{s}" for s in "048")), UNLABELLED.assign(time=MS - 123 * 86_400_000)),
        WITH_LABELS,
        'timezone=".*?"',
        [],
    ),
}


@pytest.mark.parametrize("kind", ADVISED)
def test_a_refusals_advice_gives_the_right_cohort_when_followed_to_the_letter(tmp_path, kind):
    assert_clean(follow(tmp_path, *ADVISED[kind]))


@pytest.mark.parametrize("size", [0.1, 1, 2.5, 10])
@pytest.mark.parametrize("options", [{}, {"gravity": False}])
def test_a_signal_without_gravity_needs_its_unit(tmp_path, size, options):
    cohort = follow(tmp_path, scaled(size, rows=TURNING), options, r'gravity=False and the unit, as units="m/s\^2"')
    assert np.allclose(cohort.signal, size * NOISE / 9.80665, atol=1e-6)


@pytest.mark.parametrize(
    ("start", "stop", "advice", "row"),
    [
        ("2024-07-01 02:00:00", "2024-07-01 02:10:00", 'timezone=".*?"', 1800),
        ("01:00:00", "01:10:00", 'label_times="clock"', 1800),
        ("01:00:00", "01:10:00", 'label_times="elapsed"', 3600),
        ("50:00", "60:00", None, 3000),
    ],
)
def test_labels_that_fit_in_two_ways_are_refused_until_one_is_named(tmp_path, start, stop, advice, row):
    times = pd.date_range("2024-07-01 00:30Z", periods=3 * 3600, freq="s")
    rows = pd.DataFrame({"time": times, "x": 0, "y": 0, "z": 1})
    files = {"ann.csv": rows, "labels.csv": f"label,start,end\nsit,{start},{stop}"}
    cohort = follow(tmp_path, files, WITH_LABELS, advice) if advice else load(tmp_path, files, **WITH_LABELS)
    assert cohort.bouts[["row", "seconds"]].to_numpy().tolist() == [[row, 600]]


def test_sensors_that_take_turns_are_noticed_whatever_their_column_is_called(tmp_path):
    rows = tagged("Kanal", "A", "B", scaled(-1)).sort_values("time")
    with pytest.raises(tsh.InputError, match="take turns.*where="):
        load(tmp_path, rows)
    assert_clean(load(tmp_path, rows, where={"Kanal": "A"}))


def test_a_still_sensors_flicker_is_not_two_sensors(tmp_path):
    assert len(load(tmp_path, ROWS.assign(x=ROWS.index % 2 / 64, y=0, z=1)).signal) == len(ROWS)


def test_channels_are_given_by_position(tmp_path):
    text = ALONE[:400].drop(columns="time").to_csv(index=False, header=False)
    cohort = load(tmp_path, text, channels=[2, 0], columns={"activity": 3}, recorded_rate=50)
    assert np.allclose(cohort.signal, ROWS[["z", "x"]][:400]) and list(cohort.bouts.seconds) == [4, 4]


def test_a_gyroscope_is_read_only_as_one(tmp_path):
    with pytest.raises(tsh.InputError, match="another sensor.*channels="):
        load(tmp_path, {"gyro.csv": TURNING})
    assert np.allclose(tsh.load_cohort("csv", tmp_path, channels=list("xyz"), sensor="gyroscope").signal, NOISE)


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (ROWS.assign(time=MS.where(ROWS.index % 400 > 99, MS / 1000)), {}, "one unit"),
        (labelled(intervals("0:00:00:00", "0:00:04:12", "0:00:07:24")), WITH_LABELS, "frames"),
        (labelled(LABELS + "clap,5,5"), WITH_LABELS, "row 4: .*marker"),
        (labelled(LABELS + "Total,,"), WITH_LABELS, "row 4: .*no interval"),
        (labelled("time,label\n0,sit\n4,walk\n"), WITH_LABELS, "start and a stop"),
        (labelled('file,label\nacc.csv,"[{""start"": 0, ""end"": 4}]"'), WITH_LABELS, "row of its own.*JSON"),
        (CSV.replace("p1\n", "p1,more\n", 1), {}, "row 402: Expected 6 columns"),
        (ROWS.assign(x="a", y="b", z="c"), {"columns": POSITIONS}, "no numbers in those"),
        (ROWS.assign(time=SECONDS.where(SECONDS < 4, SECONDS * 1000)), {}, "one unit"),
        (labelled("label,start,duration\nsit,0,0:04"), WITH_LABELS, "hours or minutes"),
        (labelled(intervals(*MS[:401:200] + [0, 0, 8000]), UNLABELLED.drop(columns="time")), NO_CLOCK, "outside"),
        (scaled(2.5), {}, "Pass units"),
        (CSV, {"timezone": "Paris"}, "Europe/London"),
        (CSV, {"files": "*.csv"}, "regular expression"),
        (CSV, {"where": {"sensor": "acc"}}, "sensor"),
    ],
    ids=range(15),
)
def test_what_no_option_can_mend_is_refused_with_its_cause(tmp_path, files, options, message):
    with pytest.raises(tsh.InputError, match=message):
        load(tmp_path, files, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("name", ["night.edf", "book.xlsx"])
def test_a_binary_file_is_sent_to_make_cohort(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(b"0 X X" * 100 + np.random.default_rng(0).bytes(2000))
    with pytest.raises(tsh.InputError, match="no table of text.*make_cohort"):
        tsh.load_cohort("csv", tmp_path / name, encoding=encoding)


CASES = ROOT.parent / "shared" / "cases" / "files"
TWO_BOUTS = [(0, 10), (100, 10)]
BY_POSITION = {"x": 0, "y": 1, "z": 2, "activity": 3}
FREE = {"columns": {axis: f"FreeAcc_{axis.upper()}" for axis in "xyz"}}
COLLECTED = [
    ("other-sensor-files", WITH_LABELS | {"person": "folder"}, [(100 * i, 10) for i in range(6)]),
    ("label-time-zone", WITH_LABELS, [(60, 300), (120, 300)]),
    ("mixed-sensor-rows", {}, "column sensor"),
    ("mixed-sensor-rows", {"where": {"sensor": "accelerometer"}}, TWO_BOUTS),
    ("minutes-seconds-clock", {}, TWO_BOUTS),
    ("gravity-free", FREE, "gravity=False.*units"),
    ("gravity-free", FREE | {"gravity": False, "units": "m/s^2"}, TWO_BOUTS),
    ("long-preamble", WITH_LABELS | {"columns": {"time": 0, "x": 1, "y": 2, "z": 3}}, TWO_BOUTS),
    ("trailing-separator", {}, TWO_BOUTS),
    ("other-extensions", {"columns": BY_POSITION, "recorded_rate": 10}, [(100 * i, 10) for i in range(6)]),
    ("activity-in-name", {"person": "folder"}, 'activity="file"'),
    ("activity-in-name", {"person": "folder", "activity": "file"}, [(40 * i, 4) for i in range(6)]),
    ("clock-time-labels", WITH_LABELS, TWO_BOUTS),
    ("wrong-header-hint", {}, "row 4.*'SampleClock', 'Lin_X', 'Lin_Y', 'Lin_Z', 'Task'"),
    ("headerless-channels", {"channels": [0, 1], "columns": {"activity": 3}, "recorded_rate": 10}, TWO_BOUTS),
    ("ellipsis-remedy", {}, re.escape("columns={'participant': ...}")),
    ("ellipsis-remedy", {"person": "folder"}, [(10 * i, 1) for i in range(8)]),
    ("binary-file/night.edf", {}, "no table of text.*make_cohort"),
    ("label-json", WITH_LABELS, "row of its own.*JSON"),
]


@pytest.mark.skipif(not CASES.is_dir(), reason="there is no folder of collected cases")
@pytest.mark.parametrize(("name", "options", "right"), COLLECTED, ids=[case[0] for case in COLLECTED])
def test_a_collected_case_gives_its_bouts_or_its_refusal(name, options, right):
    if isinstance(right, str):
        with pytest.raises(tsh.InputError, match=right):
            tsh.load_cohort("csv", CASES / name, **options)
    else:
        bouts = tsh.load_cohort("csv", CASES / name, **options).bouts
        assert list(zip(bouts.row, bouts.seconds, strict=True)) == right
