"""Reads a CSV file in blocks of bounded size, with errors that name the row."""

import csv
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from tsh._errors import InputError
from tsh.data.archive import Member

_BLOCK_BYTES = 1 << 22
_LINE_BYTES = 1 << 16
_HEADER_LINES = 20  # how far down the header may lie
SENSOR_COLUMNS = {"time": pa.timestamp("us"), "x": pa.float32(), "y": pa.float32(), "z": pa.float32()}


class Rows(NamedTuple):
    table: pa.Table
    numbers: np.ndarray  # each row's line in the file, from 1


class _Header(NamedTuple):
    names: list[str]
    separator: str
    line: int


def read_rows(member: Member, columns: Mapping[str, pa.DataType]) -> Iterator[Rows]:
    """The named columns, without empty rows."""
    with member.open() as stream:
        header = _find_header(stream, member, list(columns))
        line = header.line + 1
        while block := stream.read(_BLOCK_BYTES):
            table = _parse(block + stream.readline(_LINE_BYTES), header, columns, member, line)
            rows = Rows(table, np.arange(line, line + len(table)))
            line += len(table)
            if all(column.null_count for column in table.columns):
                filled = np.any([column.is_valid().to_numpy() for column in table.columns], axis=0)
                rows = Rows(table.filter(filled), rows.numbers[filled])
            if len(rows.table):
                yield rows


def sensor_arrays(rows: Rows, member: Member) -> tuple[np.ndarray, np.ndarray]:
    """Clock in microseconds and (n, 3) acceleration."""
    clock = rows.table["time"].to_numpy()
    xyz = np.stack([rows.table[axis].to_numpy() for axis in "xyz"], axis=1)
    if rows.table["time"].null_count or not np.isfinite(xyz).all():
        row, column = np.argwhere(np.column_stack([np.isnat(clock), ~np.isfinite(xyz)]))[0]
        raise InputError(
            f"{member}, row {rows.numbers[row]}: {list(SENSOR_COLUMNS)[column]} is empty or not finite. "
            "Fill it in or delete the row."
        )
    return clock.view(np.int64), xyz


def encode_labels(rows: Rows, column: str, codes: Mapping[str, int], member: Member) -> np.ndarray:
    """Look up each row's label in `codes`; an empty label is -1."""
    encoded = pc.fill_null(rows.table[column], "").combine_chunks().dictionary_encode()
    indices, found = encoded.indices.to_numpy(), []
    for index, text in enumerate(encoded.dictionary.to_pylist()):
        # The exact text comes first: Capture-24 has annotations that differ by one space, and by their class.
        if text in codes or not text.strip():
            matches = {codes.get(text, -1)}
        else:
            matches = {code for label, code in codes.items() if plain(label) == plain(text)}
        if len(matches) != 1:
            raise InputError(
                f"{member}, row {rows.numbers[np.argmax(indices == index)]}: "
                f"{'ambiguous' if matches else 'unknown'} {column} {text!r}. Write it as the label dictionary does."
            )
        found.append(matches.pop())
    return np.array(found, dtype=np.int16)[indices]


def plain(text: str) -> str:
    """Without differences of letter case and spacing."""
    return " ".join(text.casefold().split())


def _find_header(stream: IO[bytes], member: Member, wanted: list[str]) -> _Header:
    nearest, fewest = 1, wanted
    for line, raw in enumerate(islice(iter(lambda: stream.readline(_LINE_BYTES), b""), _HEADER_LINES), 1):
        text = raw.decode("utf-8-sig", errors="replace").splitlines()[:1]
        for separator in ",;\t|":
            names = [plain(name) for name in next(csv.reader(text, delimiter=separator), [])]
            missing = [name for name in wanted if name not in names]
            if not missing:
                if repeated := [name for name in wanted if names.count(name) > 1]:
                    raise InputError(f"{member}, row {line}: two columns are named {repeated[0]}. Remove one.")
                return _Header(names, separator, line)
            if len(missing) < len(fewest):
                nearest, fewest = line, missing
    raise InputError(
        f"{member}, row {nearest}: the header has no column {', '.join(fewest)}. "
        f"Save the file as UTF-8 CSV with the columns {', '.join(wanted)}."
    )


def _parse(block: bytes, header: _Header, columns: Mapping[str, pa.DataType], member: Member, line: int) -> pa.Table:
    decimal_comma = header.separator != "," and re.search(rb"\d,\d", block[:_LINE_BYTES])
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(block),
            # On one thread, and with empty lines kept, Arrow's errors count rows as the file does.
            arrow_csv.ReadOptions(column_names=header.names, use_threads=False, block_size=len(block) + 1),
            arrow_csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict(columns),
                include_columns=list(columns),
                null_values=[""],
                strings_can_be_null=True,
                decimal_point="," if decimal_comma else ".",
            ),
        )
    except pa.ArrowInvalid as error:
        found = re.search(r"Row #(\d+): (.*)", str(error), re.DOTALL)
        row, cause = (line + int(found[1]) - 1, found[2]) if found else (line, str(error))
        raise InputError(
            f"{member}, row {row}: {cause[:200]}. Each row needs the header's {len(header.names)} fields, "
            "with times written like 2016-11-13 02:18:00.010 and plain numbers."
        ) from error
