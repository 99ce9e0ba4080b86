"""Reads one signal of the authors' files, through a copy in the cache: their files cannot be read a row at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from isal.isal_zlib import crc32

from tsh._errors import Damaged, InputError
from tsh._files import (
    atomic,
    cache_folder,
    digest,
    file_digest,
    open_parquet,
    progress,
    read_sealed,
    verify,
    write_sealed,
)
from tsh.benchmark.authors.layout import signal_columns, signals_of

_NOTE_VERSION = 1


def read_signal(path: Path, row: int, n: int, channels: tuple[str, ...]) -> np.ndarray:
    copy = _cached(path, "rows")
    record = np.dtype([("signal", "<f4", (n, len(channels))), ("crc", "<u4")])
    if (signal := _whole_row(copy, record, row)) is None:
        _copy(path, copy, n, channels)
        if (signal := _whole_row(copy, record, row)) is None:
            raise Damaged(path, f"it has no signal in row {row + 1}")
    return signal


def content_digest(path: Path) -> str:
    """A file is read whole once, and again only when it has been written to."""
    note = _cached(path, "json")
    try:
        return read_sealed(note, _NOTE_VERSION)["digest"]
    except (FileNotFoundError, Damaged):
        write_sealed(note, {"version": _NOTE_VERSION, "digest": (content := file_digest(path))})
        return content


def _cached(path: Path, suffix: str) -> Path:
    status = path.stat()
    return cache_folder() / "signals" / f"{digest(path, status.st_size, status.st_ctime_ns)}.{suffix}"


def _whole_row(copy: Path, record: np.dtype, row: int) -> np.ndarray | None:
    if not copy.exists() or copy.stat().st_size < (row + 1) * record.itemsize:
        return None
    (found,) = np.fromfile(copy, record, 1, offset=row * record.itemsize)
    return found["signal"] if crc32(found["signal"]) == found["crc"] else None


def _copy(path: Path, copy: Path, n: int, channels: tuple[str, ...]) -> None:
    columns, checksum = signal_columns(channels), 0
    with atomic(copy) as temporary, temporary.open("wb") as out:
        for batch in progress(_batches(path, max(1, 1_000_000 // n), columns), desc=f"Reading {path.parts[-3]}"):
            lengths = {length for name in columns for length in pc.list_value_length(batch[name]).to_pylist()}
            if lengths != {n} or not np.isfinite(signals := signals_of(batch, channels)).all():
                raise InputError(f"{path} has a signal that is not {n:,} numbers on each axis. Write it again.")
            checksum = crc32(signals, checksum)
            for signal in np.split(signals, len(batch)):
                out.write(signal.tobytes() + crc32(signal).to_bytes(4, "little"))
        verify(path, (pq.read_metadata(path).metadata or {}).get(b"tsh_signals"), checksum)


def _batches(path: Path, rows: int, columns: list[str]) -> Iterator[pa.RecordBatch]:
    """Apart from the writing, so that a full disk is not taken for damage."""
    with open_parquet(path, path) as file:
        yield from file.iter_batches(rows, columns=columns, use_threads=False)
