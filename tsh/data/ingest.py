"""Streams recordings into a stored cohort, one file at a time, so that a killed ingest resumes."""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from filelock import FileLock

from tsh._errors import Damaged, InputError
from tsh._files import cache_folder, digest, make_folder, progress, read_sealed, verify, write_json, write_sealed
from tsh.data.cohort import COHORT_VERSION, Cohort, Run, open_cohort
from tsh.data.sensor import WRIST, Sensor

JUMP_PERIODS = 2.5  # a longer step, or one backwards, is a jump; jitter and one lost row are not
_FOLDER_VERSION = 1  # raise it to have every data set read again
_PARTIAL = "signal.part"  # it takes its name only once it is whole and on the disk
_GRID_STEPS = 1024  # the finest grid that is looked for, in steps a unit
_COARSEST_GRID = 1 / 16


class Block(NamedTuple):
    clock_us: np.ndarray  # int64 (n,)
    xyz: np.ndarray  # float32 (n, channels)
    labels: np.ndarray  # (n,) indices into the source's activities; -1 where unlabelled
    gaps: np.ndarray | None = None  # (n,): rows are missing before this one, however few


class Recording(NamedTuple):
    participant: str
    blocks: Callable[[], Iterable[Block]]


@dataclass(frozen=True)
class Source:
    """What a loader knows of a data set before it has read the signals."""

    name: str
    content: str  # changes whenever the files do
    rate: float
    activities: tuple[str, ...]
    regimes: dict[str, tuple[str, ...]]
    recordings: Sequence[Recording]
    report: dict[str, Any] = field(default_factory=dict)  # what was read, and what was dropped
    sensor: Sensor = WRIST
    size: float = 0  # of the signal in bytes, where that is known
    choices: dict[str, Any] = field(default_factory=dict)  # those of a cohort's CHOICES that are not the default


def regimes_of(activities: Sequence[str], sedentary: Collection[str]) -> dict[str, tuple[str, ...]]:
    """There are none, unless both have members."""
    regimes = {
        "sedentary": tuple(name for name in activities if name in sedentary),
        "active": tuple(name for name in activities if name not in sedentary),
    }
    return regimes if all(regimes.values()) else {}


def folder_of(name: str, content: str) -> Path:
    return cache_folder() / "cohorts" / f"{name}-{digest(content, _FOLDER_VERSION)}"


def cached(folder: Path) -> Cohort | None:
    """None if it is yet to be built, or to be built again."""
    with suppress(Damaged):
        return open_cohort(folder)
    return None


def ingest(source: Source) -> Cohort:
    folder = folder_of(source.name, source.content)
    if cohort := cached(folder):
        return cohort
    make_folder(folder)
    if source.size > (free := shutil.disk_usage(folder).free):
        raise InputError(f"The cohort needs {source.size / 1e9:,.1f} GB; {free / 1e9:,.1f} GB is free. Ask for less.")
    with FileLock(folder / "lock"):
        if not cached(folder):  # another process may have held the lock
            (folder / "cohort.json").unlink(missing_ok=True)
            (folder / "signal.f32").unlink(missing_ok=True)
            _finish(source, folder, _write_signal(source, folder))
    return open_cohort(folder)


def _write_signal(source: Source, folder: Path) -> list[dict[str, Any]]:
    """Append each recording, then note it in the journal."""
    row_bytes = 4 * len(source.sensor.channels)
    with open(folder / _PARTIAL, "a+b") as out:
        notes = _kept_notes(folder / "journal", out, row_bytes)
        rows = notes[-1]["rows"] if notes else 0
        out.truncate(rows * row_bytes)
        for recording in progress(source.recordings[len(notes) :], desc=f"Reading {source.name}"):
            note = _append(recording, source, out, rows) | {"version": COHORT_VERSION}
            write_sealed(folder / "journal" / f"{len(notes)}.json", note)
            notes.append(note)
            rows = note["rows"]
        os.fsync(out.fileno())
    return notes


def _kept_notes(journal: Path, signal: IO[bytes], row_bytes: int) -> list[dict[str, Any]]:
    """Those of a stopped ingest, as far as the signal still bears them out."""
    notes: list[dict[str, Any]] = []
    signal.seek(0)
    with suppress(FileNotFoundError, Damaged):
        while note := read_sealed(journal / f"{len(notes)}.json", COHORT_VERSION):
            checksum = hashlib.sha256()
            while part := signal.read(min(1 << 22, note["rows"] * row_bytes - signal.tell())):
                checksum.update(part)
            verify(journal, note["sha256"], checksum.hexdigest())
            notes.append(note)
    return notes


def _append(recording: Recording, source: Source, out: IO[bytes], row: int) -> dict[str, Any]:
    names = (*source.activities, None)
    longest_step = JUMP_PERIODS * 1e6 / source.rate
    runs: list[Run] = []
    checksum, grid_bits, last = hashlib.sha256(), 0, None
    for clock, xyz, labels, gaps in recording.blocks():
        steps = np.diff(clock, prepend=last[0] if last else clock[0] + 1)  # the first row is a jump
        jumps = (steps < 0) | (steps > longest_step) | (False if gaps is None else gaps)
        changes = np.diff(labels, prepend=last[1] if last else labels[0]) != 0
        for i in np.flatnonzero(jumps | changes).tolist():
            first = row + i if jumps[i] else runs[-1].recording
            runs.append(Run(recording.participant, names[labels[i]], row + i, 0, int(clock[i]), first))
        xyz = np.ascontiguousarray(xyz, dtype="<f4")
        out.write(xyz.data)
        checksum.update(xyz.data)
        grid_bits = _with_grid_bits(grid_bits, xyz)
        row, last = row + len(xyz), (clock[-1], labels[-1])
    out.flush()
    stops = [run.start for run in runs[1:]] + [row]
    runs = [run._replace(stop=stop) for run, stop in zip(runs, stops, strict=False)]
    return {"rows": row, "runs": runs, "sha256": checksum.hexdigest(), "grid_bits": grid_bits}


def _with_grid_bits(bits: int, xyz: np.ndarray) -> int:
    """OR together the values in grid steps: the lowest bit set is the grid. -1 means no grid."""
    if bits < 0:
        return bits
    steps = xyz * _GRID_STEPS
    if np.abs(steps).max() >= 2**24:  # every float32 this large is whole, which says nothing of the sensor
        return -1
    whole = steps.astype(np.int64)
    return bits | int(np.bitwise_or.reduce(np.abs(whole), axis=None)) if (whole == steps).all() else -1


def _finish(source: Source, folder: Path, notes: list[dict[str, Any]]) -> None:
    runs = [Run(*run) for note in notes for run in note["runs"]]
    if all(run.activity is None for run in runs):
        raise InputError(f"The {source.name} files hold no labelled row. Check that they are complete.")
    bits = int(np.bitwise_or.reduce([note["grid_bits"] for note in notes]))
    described = {"rate": source.rate, "activities": source.activities, "regimes": source.regimes}
    described |= {} if source.sensor == WRIST else {"sensor": source.sensor}
    described |= source.choices
    write_json(folder / "runs.json", runs)
    fields = {
        "version": COHORT_VERSION,
        "name": source.name,
        "hash": digest(described, runs, [note["sha256"] for note in notes]),
        "grid": min((bits & -bits) / _GRID_STEPS, _COARSEST_GRID) if bits > 0 else None,
        **described,
        "report": source.report,
    }
    (folder / _PARTIAL).replace(folder / "signal.f32")
    write_sealed(folder / "cohort.json", fields, runs=folder / "runs.json")  # last: without it there is no cohort
    shutil.rmtree(folder / "journal")
