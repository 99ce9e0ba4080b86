"""Anyone's recordings: CSV or Parquet, as one file, a folder or a zip."""

import os
import re
import sys
from collections import Counter
from itertools import pairwise, zip_longest
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from tsh._errors import InputError
from tsh._files import cache_folder, digest, make_folder, progress
from tsh.data.archive import Member, content_key, list_members
from tsh.data.cohort import Cohort
from tsh.data.csv_reader import NoRecording
from tsh.data.ingest import cached, folder_of, ingest
from tsh.data.own.columns import AXES, ROLES, Recogniser, same_person
from tsh.data.own.intervals import Intervals
from tsh.data.own.one_file import OwnFile
from tsh.data.own.options import Options
from tsh.data.own.people import names_in_paths, people_by_name, without_occasion
from tsh.data.own.staging import Stage
from tsh.data.own.times import UNIX_US
from tsh.data.report import describe_report

# Raise it when a file would be read differently. The older cohort stays in the cache, for the benchmarks saved on it.
READER_VERSION = 5
_TABLES = r"(?i)\.([ct]sv(\.gz)?|parquet)$"
_TABLES_OR_TEXTS = r"(?i)\.(([ct]sv|txt|log|dat|data|tab|asc)(\.gz)?|parquet)$"
_PLACES = {"wrist", "arm", "chest", "waist", "hip", "thigh", "shin", "ankle", "foot", "pocket", "phone", "watch"}
_OTHER_FILES = 'To read files with another extension, name it, as in files=".out".'


def load(path: Path, options: Options) -> Cohort:
    alone = path.is_file() and path.suffix.lower() != ".zip"  # it is then read whatever its extension
    listed = [Member(path.parent, PurePosixPath(path.name))] if alone else list_members(path)
    label_files = _label_files(listed, str(options.labels)) if options.labels else {}
    others = sorted(set(listed) - set(label_files.values()), key=lambda member: member.name)
    members = [member for member in others if alone or re.search(options.files or _TABLES_OR_TEXTS, str(member.name))]
    if not members:
        raise InputError(f"{path} holds no table of recordings. {_OTHER_FILES}")
    paths = dict(zip(members, _paths(members), strict=True))
    labelled = [(paths[member], label_files[member]) for member in members if member in label_files]
    content = content_key([*zip(paths.values(), members, strict=True), *labelled])
    key = digest(content, repr(vars(options) | {"labels": bool(options.labels)}), READER_VERSION)
    if known := cached(folder_of("csv", key)):
        return known
    report: dict[str, Any] = {"rows": 0, "dropped": Counter(), "skipped_files": []}
    files = _recordings(members, options, report["skipped_files"])
    _name(files, options)
    if options.labels and (bare := [file.member for file in files if file.member not in label_files]):
        raise InputError(f"{bare[0]} has no {options.labels} beside it or above it. Add one, or change labels.")
    needed = dict.fromkeys(label_files[file.member] for file in files if options.labels)
    intervals = {member: Intervals(member, options) for member in needed}
    used = {name.strip() for file in files for role, name in file.columns.items() if "source" not in role}
    ignored = {name.strip() for file in files for name in file.header.names} - used - {""}
    report.update(files=len(files), columns=sorted(used), ignored_columns=sorted(ignored))
    make_folder(cache_folder())
    with TemporaryDirectory(prefix="staging-", dir=cache_folder()) as folder:
        stage = Stage(Path(folder), options, report["dropped"])
        for file in progress(files, desc="Reading files"):
            for block in file.blocks(report, intervals[label_files[file.member]] if intervals else None):
                stage.add(block)
        _check_one_at_a_time(files)
        for own in intervals.values():
            own.check_they_meet()
        cohort = ingest(stage.source(key, report))
    print(describe_report(cohort), file=sys.stderr)
    return cohort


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


def _recordings(members: list[Member], options: Options, skipped: list[str]) -> list[OwnFile]:
    chosen = options.signal | {f"where {name}": name for name in options.where}
    elsewhere = {*AXES} - {*chosen} | ({"activity"} if options.labels or options.activity else set())
    roles = {role: ROLES.get(role, ()) for role in [*ROLES, *chosen] if role not in elsewhere}
    chosen = {role: name for role, name in chosen.items() if name is not None} | dict(options.columns)
    recogniser = Recogniser(roles, chosen, ["participant", "time"] if options.recorded_rate else ["participant"])
    files, errors, tables = [], [], {member for member in members if re.search(_TABLES, member.name.name)}
    for member in members:
        try:
            files.append(OwnFile(member, recogniser, options))
        except InputError as error:
            if not isinstance(error, NoRecording) and (member in tables or not tables):  # else it is a note
                raise
            errors.append(f"{error} {_OTHER_FILES}" if member.name.stem.lower() == "readme" else str(error))
            skipped.append(str(member.name))
    if not files:
        raise InputError(errors[-1])
    return files


def _check_one_at_a_time(files: list[OwnFile]) -> None:
    """Two files of one person are of two sensors if they name two places on the body, or share their dates.

    Names that differ in a number alone show a clock that was reset.
    """
    spans = sorted((same_person(who), *span, file.member.name) for file in files for who, span in file.spans.items())
    for (person, first, last, one), (next_person, start, _, other) in pairwise(spans):
        words = [re.findall(r"(?i)(?:sensor|imu|device).?\d+|[^\W\d_]+", without_occasion(n)) for n in (one, other)]
        places = [_PLACES & {word.lower() for word in own} for own in words]
        together = start < (first + last) / 2 and (start > UNIX_US[0] or (all(places) and places[0] != places[1]))
        if person == next_person and together and words[0] != words[1]:
            raise InputError(
                f"{one} and {other} both record {person} at the same time. Choose one sensor, with a part of its "
                'files\' paths, as in files="wrist". If they are of two people, pass person="file".'
            )


def _name(files: list[OwnFile], options: Options) -> None:
    """People by the option; else by a participant column; else by the paths and a column ID, which must agree."""
    paths, person = _paths([file.member for file in files]), options.person
    for file, activity in zip(files, names_in_paths(paths, "activity", options.activity), strict=False):
        file.activity = without_occasion(activity)
    names = names_in_paths(paths, "person", person) if person else people_by_name(paths)
    ids = [set() if person else file.ids() for file in files]
    pairs = {(same_person(name), each) for name, own in zip(names, ids, strict=False) for each in own}
    agree = len(pairs) == len(dict(pairs)) == len(set().union(*ids))
    for file, name, own in zip_longest(files, names, ids):
        id_column = file.columns.pop("id", "")
        if "participant" in file.columns and not person:
            continue
        if name and agree and (person or without_occasion(name) != file.activity):
            file.person = name
            file.columns.pop("participant", None)
        elif own and (len(files) == 1 or not names):
            file.columns["participant"] = id_column
        else:
            raise InputError(
                f"{file.member}: it is not clear whose rows these are. If a column says, pass "
                f"columns={{'participant': {repr(id_column) if id_column else '...'}}}. If the path does, pass "
                'person="file", person="folder", or a regular expression that finds the name, such as person="^[^_]+".'
            )
