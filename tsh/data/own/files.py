"""Anyone's recordings: CSV or Parquet, as one file, a folder or a zip."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from numbers import Real
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from tsh._errors import InputError, check_kind, check_name
from tsh._files import digest, progress
from tsh.data.archive import Member, content_key, list_members
from tsh.data.cohort import Cohort
from tsh.data.csv_reader import check_encoding
from tsh.data.own.columns import AXES, LABEL_ROLES, ROLES, NoRecording, Recogniser, same_person, signal_roles
from tsh.data.own.intervals import Intervals
from tsh.data.own.one_file import OwnFile, Reading
from tsh.data.own.people import people_by_name, people_by_pattern
from tsh.data.own.staging import RATES, Rules, load_staged
from tsh.data.own.times import TIME_UNITS
from tsh.data.own.units import size_of_gravity
from tsh.data.sensor import WRIST, Sensor

# Raise it when a file would be read differently. The older cohort stays in the cache, for the benchmarks saved on it.
READER_VERSION = 3


def load(
    path: Path,
    columns: Mapping[str, str | int] | None = None,
    units: str | float | None = None,
    rate: float | None = None,
    sedentary: Sequence[str] = (),
    rename: Mapping[str, str | None] | None = None,
    time_unit: str | None = None,
    dayfirst: bool | None = None,
    recorded_rate: float | None = None,
    gravity: bool = True,
    encoding: str = "utf-8-sig",
    person: str | None = None,
    labels: str | Path | None = None,
    channels: Sequence[str] | None = None,
    sensor: str | None = None,
) -> Cohort:
    """docs/bring-your-own.md explains the options."""
    check_name("time_unit", time_unit or "s", TIME_UNITS)
    for name, hertz in ("rate", rate), ("recorded_rate", recorded_rate):
        if hertz is not None and not (isinstance(hertz, Real) and RATES[0] <= float(hertz) <= RATES[1]):
            raise InputError(f"{name} must be from {RATES[0]} to {RATES[1]:,} Hz, not {hertz!r}.")
    check_kind("columns", columns or {}, Mapping, '{"x": "wrist_x"}')
    check_kind("rename", rename or {}, Mapping, '{"1": "walking"}')
    check_kind("dayfirst", dayfirst, bool | None, "True")
    check_kind("gravity", gravity, bool, "False")
    check_kind("person", person or "", str, '"folder"')
    check_kind("labels", labels or "", str | Path, '"labels.csv"')
    check_encoding(encoding)
    for role in columns or {}:
        check_name("key of columns", role, ROLES | LABEL_ROLES)
    roles = {role: patterns for role, patterns in ROLES.items() if role != "activity" or not labels}
    measures, chosen = WRIST if channels is None else Sensor.checked(sensor, channels, units), dict(columns or {})
    if channels is None and sensor:
        raise InputError("Name the columns of that sensor too, as in channels=['MLII', 'V5'].")
    if measures != WRIST:  # its values are kept as they are, in its own unit
        own = dict(zip(signal_roles(measures), measures.channels, strict=True))
        roles = {role: patterns for role, patterns in roles.items() if role not in AXES} | dict.fromkeys(own, ())
        chosen, units, gravity = chosen | own, "g", False
    recogniser = Recogniser(roles, chosen, ["participant", "time"] if recorded_rate else ["participant"])
    # The recordings' participant column is not the label file's.
    label_columns = {role: name for role, name in (columns or {}).items() if role != "participant"}
    label_recogniser = Recogniser(LABEL_ROLES, label_columns, ["participant"])
    size = None if units is None else size_of_gravity(units)
    reading = Reading(size, gravity, time_unit, dayfirst, rate, recorded_rate, encoding, signal_roles(measures))
    still = sorted(map(str, sedentary if isinstance(sedentary, list | tuple | set) else [sedentary] * bool(sedentary)))
    rules = Rules(rate, recorded_rate, still, {str(old): new for old, new in (rename or {}).items()}, sensor=measures)
    listed = _listed(path)
    label_files = _label_files(listed, str(labels)) if labels else {}
    members = _tables(path, set(listed) - set(label_files.values()))
    report: dict[str, Any] = {"rows": 0, "dropped": Counter(), "skipped_files": []}

    def blocks() -> Iterator[pd.DataFrame]:
        files = _recordings(members, recogniser, reading, report["skipped_files"])
        _name_people(files, person)
        if labels and (bare := [file.member for file in files if file.member not in label_files]):
            raise InputError(f"{bare[0]} has no {labels} beside it or in a folder above. Add one, or change labels.")
        needed = dict.fromkeys(label_files[file.member] for file in files if labels)
        intervals = {member: Intervals(member, label_recogniser, dayfirst, encoding) for member in needed}
        for file in progress(files, desc="Reading files"):
            yield from file.blocks(report, intervals[label_files[file.member]] if labels else None)
        for own in intervals.values():
            own.check_all_used()
        used = {name.strip() for file in files for name in file.columns.values()}
        ignored = {name.strip() for file in files for name in file.header.names} - used - {""}
        report.update(files=len(files), columns=sorted(used), ignored_columns=sorted(ignored))

    paths = dict(zip(members, _paths(members), strict=True))
    labelled = [(paths[member], label_files[member]) for member in members if member in label_files]
    content = content_key([*zip(paths.values(), members, strict=True), *labelled])
    key = digest(content, columns, person, bool(labels), vars(reading), READER_VERSION)
    return load_staged(key, blocks(), rules, report)


def _listed(path: Path) -> list[Member]:
    if path.is_file() and path.suffix.lower() not in (".zip", ".xlsx", ".ods"):
        return [Member(path.parent, PurePosixPath(path.name))]
    return list_members(path)


def _tables(path: Path, listed: set[Member]) -> list[Member]:
    for pattern in r"\.([ct]sv(\.gz)?|parquet)$", r"\.txt(\.gz)?$":
        # A file that was given by itself is read whatever its extension.
        found = [m for m in listed if m.root != path or re.search(pattern, m.name.name.lower())]
        if found:
            return sorted(found, key=lambda member: member.name)
    raise InputError(f"{path} holds no .csv, .tsv, .csv.gz or .parquet file of recordings. Save them as CSV.")


def _label_files(listed: list[Member], labels: str) -> dict[Member, Member]:
    """For each file, the nearest of that name, in which `{}` stands for its own. Failing any, it is a path."""
    by_name, inside, outside = {member.name: member for member in listed}, {}, {}
    for member, stem in zip(listed, _paths(listed), strict=True):
        name = labels.replace("{}", stem.name)
        if nearby := [by_name[folder / name] for folder in member.name.parents if folder / name in by_name]:
            inside[member] = nearby[0]
        if files := [file for file in (member.root / name, Path(name).expanduser()) if file.is_file()]:
            outside[member] = Member(files[0].parent, PurePosixPath(files[0].name))
    return inside or outside


def _paths(members: list[Member]) -> list[PurePosixPath]:
    """Without their extensions, and the folders that they all lie in."""
    shared = len(os.path.commonprefix([member.name.parent.parts for member in members]))
    return [PurePosixPath(re.sub(r"(?i)\.\w+(\.gz)?$", "", "/".join(m.name.parts[shared:]))) for m in members]


def _recordings(members: list[Member], recogniser: Recogniser, reading: Reading, skipped: list[str]) -> list[OwnFile]:
    files, errors = [], []
    for member in members:
        try:
            files.append(OwnFile(member, recogniser, reading))
        except NoRecording as error:
            errors.append(error)
            skipped.append(str(member.name))
    if not files:
        raise InputError(str(errors[0]))
    return files


def _name_people(files: list[OwnFile], person: str | None) -> None:
    """By the option; else by a participant column; else by the paths and a column ID, which must agree."""
    paths = _paths([file.member for file in files])
    names = people_by_pattern(paths, person) if person else people_by_name(paths)
    ids = [set() if person else file.ids() for file in files]
    pairs = {(same_person(name), each) for name, own in zip(names, ids, strict=False) for each in own}
    agree = len(pairs) == len(dict(pairs)) == len(set().union(*ids))
    for file, name, own in zip_longest(files, names, ids):
        id_column = file.columns.pop("id", "")
        if "participant" in file.columns and not person:
            continue
        if name and agree:
            file.person = name
            file.columns.pop("participant", None)
        elif own and (len(files) == 1 or not names):
            file.columns["participant"] = id_column
        else:
            raise InputError(
                f"{file.member}: it is not clear whose rows these are. If a column says, pass "
                f"columns={{'participant': {id_column or ...!r}}}. If the path does, pass person=\"file\", "
                'person="folder", or a regular expression that finds the name in it, such as person="^[^_]+".'
            )
