"""selfBACK (Sani et al. 2017): nine activities of about three minutes each, one bout a file."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from tsh._errors import InputError, check_name
from tsh.data.archive import Member, add_once, content_key, list_members
from tsh.data.csv_reader import SENSOR_COLUMNS, read_rows, sensor_arrays
from tsh.data.ingest import Block, Recording, Source

# The copy behind our results. GitHub packs a commit anew for each request, so it is the cohort that is checked.
URL = "https://github.com/rgu-selfback/Datasets/archive/3ab9d726a4a10cc46b6a24b11bdd002be8c50d3d.zip"
COHORT_HASH = "ee7910174826ac59"
_WRIST_FILE = r"/(w|9_class/wrist34)/([^/]+)/[^/]+\.csv$"  # in the official archive, and in ours
REGIMES = {
    "sedentary": ("lying", "sitting", "standing"),
    "active": ("downstairs", "upstairs", "jogging", "walk_slow", "walk_mod", "walk_fast"),
}
ACTIVITIES = tuple(sorted(REGIMES["sedentary"] + REGIMES["active"]))


def source(path: Path) -> Source:
    files: dict[tuple[str, str], Member] = {}
    for member in list_members(path):
        if found := re.search(_WRIST_FILE, (path.resolve() / member.name).as_posix().lower()):
            check_name(f"activity folder in {member}:", found[2], ACTIVITIES)
            add_once(files, (member.name.stem, found[2]), member)
    if not files:
        raise InputError(f"{path} is not selfBACK: it must hold the wrist files, w/<activity>/<person>.csv.")
    ordered = sorted(files.items())
    recordings = [Recording(person, partial(_blocks, member, name)) for (person, name), member in ordered]
    # Devices run at 97 to 103 Hz. Resampling would take values off their grid, so all count as 100 Hz.
    return Source("selfback", content_key(ordered), 100.0, ACTIVITIES, REGIMES, recordings)


def _blocks(member: Member, activity: str) -> Iterator[Block]:
    for rows in read_rows(member, SENSOR_COLUMNS):
        yield Block(*sensor_arrays(rows, member), np.full(len(rows.table), ACTIVITIES.index(activity)))
