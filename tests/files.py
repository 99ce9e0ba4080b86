"""Writes small data sets in the real ones' formats."""

import gzip
import shutil

import numpy as np
import pandas as pd

from tsh.data import capture24, selfback

START = np.datetime64("2016-11-13T02:18:00", "us")
DICTIONARY = "annotation,label:WillettsSpecific2018,label:Willetts2018\n" + "".join(
    f"7030 doing  {name};MET 1.5,{name},mixed\n" for name in capture24.ACTIVITIES
)


def sensor_rows(n, seed=0, grid=None):
    xyz = np.random.default_rng(seed).normal([0.3, -0.5, 0.8], 0.2, (n, 3)).astype(np.float32)
    xyz = np.rint(xyz / grid) * grid + 0.0 if grid else xyz
    times = np.char.replace((START + np.arange(n) * 10_000).astype(str), "T", " ")
    return pd.DataFrame({"time": times, "x": xyz[:, 0], "y": xyz[:, 1], "z": xyz[:, 2]})


def capture24_rows(runs, seed=0):
    """`runs` are (activity or None, rows)."""
    labels = [f"7030 doing  {name};MET 1.5" if name else "" for name, _ in runs]
    annotation = np.repeat(np.array(labels, dtype=object), [rows for _, rows in runs])
    return sensor_rows(len(annotation), seed).assign(annotation=annotation)


def write_capture24(folder, people):
    """`people` are tables, or the text of their files."""
    (folder / "capture24").mkdir(parents=True, exist_ok=True)
    (folder / "capture24" / "annotation-label-dictionary.csv").write_text(DICTIONARY)
    for number, rows in enumerate(people, 1):
        text = rows if isinstance(rows, str) else rows.to_csv(index=False)
        (folder / "capture24" / f"P{number:03}.csv.gz").write_bytes(gzip.compress(text.encode(), 1, mtime=0))
    return folder


def write_selfback(folder, people=12, rows=600):
    for index, activity in enumerate(selfback.ACTIVITIES):
        (folder / "selfBACK" / "w" / activity).mkdir(parents=True)
        for person in range(people):
            table = sensor_rows(rows + 10 * person, seed=[index, person], grid=1 / 64)
            table.to_csv(folder / "selfBACK" / "w" / activity / f"{person:03}.csv", index=False)
    return folder


def write_wisdm(folder, people, rows):
    (folder / "raw/watch/accel").mkdir(parents=True)
    for person in range(1600, 1600 + people):
        xyz = 9.81 * sensor_rows(18 * rows, person)[list("xyz")].to_numpy()
        lines = [
            f"{person},{'ABCDEFGHIJKLMOPQRS'[i // rows]},{i * 50_000_000},{x},{y},{z};\n"
            for i, (x, y, z) in enumerate(xyz)
        ]
        (folder / f"raw/watch/accel/data_{person}_accel_watch.txt").write_text("".join(lines))
    return folder


def own_rows(activities=("walk", "sit", "run", "Café"), people=3, rows=200):
    """At 50 Hz: each person does each activity once, without a break."""
    n = len(activities) * rows
    xyz = np.random.default_rng(0).normal([0.3, -0.5, 0.8], 0.2, (people * n, 3)).round(4)
    return pd.DataFrame(
        {
            "time": np.tile(START + np.arange(n) * 20_000, people),
            **dict(zip("xyz", xyz.T, strict=True)),
            "activity": np.tile(np.repeat(activities, rows), people),
            "participant": np.repeat([f"p{person}" for person in range(people)], n),
        }
    )


def zipped(folder):
    return folder.parent / shutil.make_archive(str(folder), "zip", folder)
