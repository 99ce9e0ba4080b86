"""WISDM 2019 (Weiss): a smartwatch at about 20 Hz, and 18 activities of three minutes each."""

import re
import shutil
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tsh._errors import InputError
from tsh._files import atomic, cache_folder, digest, progress
from tsh.data.archive import Member, add_once, content_key, list_members
from tsh.data.cohort import Cohort
from tsh.data.ingest import Recording, Source, cached, folder_of, ingest, regimes_of
from tsh.data.regular import CHUNK, regular_blocks, row_type
from tsh.data.report import REPEATED, describe_report
from tsh.data.sensor import GRAVITY

URL = (
    "https://archive.ics.uci.edu/static/public/507/wisdm+smartphone+and+smartwatch+activity+and+biometrics+dataset.zip"
)
SHA256: str | None = "6e0147f181d8f5275918db65eeb9dc842a0185d37cb6b2f30cbf74ee6e205469"
_NAMES = (
    "walking jogging stairs sitting standing typing teeth soup chips pasta drinking sandwich kicking catch dribbling "
    "writing clapping folding"
)
_ACTIVITIES = _NAMES.split()
_LETTERS = {letter: label for label, letter in enumerate("ABCDEFGHIJKLMOPQRS")}
_RATE = 20.0
# The data set has no regimes. Ours: done at rest or at a table.
_SEDENTARY = ("sitting", "standing", "typing", "writing", "soup", "chips", "pasta", "drinking", "sandwich")
_COLUMNS = {"participant": str, "activity": str, "clock": "int64", "x": float, "y": float, "z": float}


def load(path: Path) -> Cohort:
    files: dict[str, Member] = {}
    for member in _members(path):
        if match := re.fullmatch(r"data_(\d+)_accel_watch\.txt", member.name.name.lower()):
            add_once(files, match[1], member)
    if not files:
        raise InputError(f"{path} is not WISDM: it must hold the watch files, data_<person>_accel_watch.txt.")
    content = content_key(sorted(files.items()))
    if not (cohort := cached(folder_of("wisdm", content))):
        people = {person: _read(files[person]) for person in progress(sorted(files), desc="Reading wisdm")}
        cohort = ingest(_source(people, content))
        print(describe_report(cohort), file=sys.stderr)
    return cohort


def _source(people: dict[str, np.ndarray], content: str) -> Source:
    done = {_ACTIVITIES[label] for rows in people.values() for label in np.unique(rows["label"])}
    activities, recordings, repeated = tuple(sorted(done)), [], 0
    codes = pd.Index(activities).get_indexer(_ACTIVITIES)
    for person, rows in people.items():
        kept = rows[np.r_[True, np.diff(rows["clock"]) != 0]]
        chunks = np.split(kept, range(CHUNK, len(kept), CHUNK))
        recordings.append(Recording(person, partial(regular_blocks, chunks, codes, _RATE)))
        repeated += len(rows) - len(kept)
    report = {"files": len(people), "rows": sum(map(len, people.values())), "dropped": {REPEATED: repeated}}
    report["recorded_rate"] = _RATE
    return Source("wisdm", content, _RATE, activities, regimes_of(activities, _SEDENTARY), recordings, report)


def _members(path: Path) -> list[Member]:
    """The official archive holds a second zip, which cannot be read in place."""
    members = list_members(path)
    inner = [member for member in members if member.name.name == "wisdm-dataset.zip"]
    if not inner or any(member.name.name.endswith("_accel_watch.txt") for member in members):
        return members
    copy = cache_folder() / "downloads" / f"wisdm-{digest(inner[0].checksum())}.zip"
    if not zipfile.is_zipfile(copy):
        with inner[0].open() as stream, atomic(copy) as temporary, temporary.open("wb") as out:
            shutil.copyfileobj(stream, out)
    return list_members(copy)


def _read(member: Member) -> np.ndarray:
    with member.open() as stream:
        try:
            rows = pd.read_csv(stream, names=list(_COLUMNS), dtype=_COLUMNS, comment=";")
        except ValueError as error:
            raise InputError(f"{member} is damaged ({error}). Download it again.") from error
    rows = rows.assign(activity=rows.activity.map(_LETTERS))
    if len(rows) < 2:
        raise InputError(f"{member} holds no recording. Download it again.")
    if (bad := rows.isna().any(axis=1)).any():
        raise InputError(f"{member}, row {bad.idxmax() + 1}: needs a person, a known letter, a time and three values.")
    read = np.empty(len(rows), row_type(3))
    read["clock"], read["xyz"], read["label"] = rows.clock // 1000, rows[["x", "y", "z"]] / GRAVITY, rows.activity
    return read
