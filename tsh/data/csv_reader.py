"""Reads a CSV file in blocks of bounded size, with errors that name the row."""

import codecs
import csv
import io
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from tsh._errors import InputError
from tsh.data.archive import Member

_BLOCK_BYTES = 1 << 22
_AHEAD = 3  # blocks that are parsed, each on a thread, while the caller works on an earlier one
LONGEST_ROW = 1 << 20
_SEPARATORS = "\t;|, "  # those that values seldom hold come first
_LONGEST_QUOTE = 1 << 16  # a quote that stays open for longer is a stray mark
_MOST_COLUMNS = 10_000
_HEADER_LINES = 1000  # how far down the header may lie
SENSOR_COLUMNS = {"time": pa.timestamp("us"), "x": pa.float32(), "y": pa.float32(), "z": pa.float32()}


class NoRecording(InputError):
    """A table of something else, such as the people's ages."""


class Rows(NamedTuple):
    table: pa.Table
    numbers: np.ndarray  # each row's line in the file, from 1


class Header(NamedTuple):
    names: list[str]
    roles: list[str]
    separator: str = ""
    line: int = 0  # the last before the data
    first_row: str = ""  # of a file that has no header

    @property
    def named(self) -> int:
        """The columns up to the last that has a name."""
        return max((i + 1 for i, name in enumerate(self.names) if name), default=0)

    @property
    def columns(self) -> dict[str, str]:
        return {role: name for role, name in zip(self.roles, self.names, strict=True) if role}


@dataclass
class Exact:
    """For files whose columns have known names."""

    required: Collection[str]

    def roles(self, names: list[str]) -> list[str]:
        return [plain(name) for name in names]

    def found(self, row: Header, tried: list[Header]) -> Header | None:
        return None if self.missing(row.roles) else row

    def nearest(self, tried: list[Header]) -> Header:
        return min(tried, key=lambda line: (len(self.missing(line.roles)), line.separator == " ", -len(line.names)))

    def missing(self, roles: list[str]) -> list[str]:
        return [role for role in self.required if role not in roles]

    def check(self, names: list[str], roles: list[str], place: str) -> None:
        if missing := self.missing(roles):
            free = [name for name, role in zip(names, roles, strict=True) if name and role not in self.required]
            raise InputError(f"{place}: the header has no column {', '.join(missing)}. {self.remedy(missing, free)}")
        for role in (role for role in dict.fromkeys([*self.required, "participant"]) if roles.count(role) > 1):
            rivals = [name for name, its in zip(names, roles, strict=True) if its == role]
            raise InputError(f"{place}: more than one column could be {role}. {self.remedy([role], rivals)}")

    def remedy(self, roles: Collection[str], names: list[Any]) -> str:
        return f"Save the file as UTF-8 CSV with one each of the columns {', '.join(self.required)}."


def plain(text: str) -> str:
    """Without differences of letter case and spacing."""
    return " ".join(text.casefold().split())


def read_header(member: Member, finder: Exact, encoding: str) -> Header:
    with opened(member, encoding) as stream:
        return _find_header(stream, member, finder)


def read_rows(
    member: Member,
    columns: Mapping[str, pa.DataType],
    finder: Exact | None = None,
    encoding: str | None = None,
    at_once: bool = False,
    end: Callable[[bytes, Header], bytes] = lambda block, header: block,
) -> Iterator[Rows]:
    """The named columns, without empty rows. With an `encoding`, any kind of line end is read too, more slowly.

    `at_once` is for fields of any length. `end` may mend the file's last block.
    """
    with opened(member, encoding) as stream:
        header = _find_header(stream, member, finder or Exact(list(columns)))
        line, present = header.line + 1, {name: kind for name, kind in columns.items() if name in header.roles}
        blocks = _blocks(stream, member, header, -1 if at_once else _BLOCK_BYTES, end)
        for parsed in _parsed_ahead(blocks, header, present):
            try:
                table = parsed.result()
            except pa.ArrowInvalid as error:
                raise _bad_row(error, header, present, member, line) from error
            rows = Rows(table, np.arange(line, line := line + len(table)))
            if all(column.null_count for column in rows.table.columns):
                filled = np.any([column.is_valid().to_numpy() for column in rows.table.columns], axis=0)
                rows = Rows(rows.table.filter(filled), rows.numbers[filled])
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


def check_encoding(encoding: str) -> None:
    try:
        codecs.lookup(encoding)
    except (LookupError, TypeError) as error:
        raise InputError(f'Unknown encoding {encoding!r}. Try "cp1252" or "utf-16".') from error


@contextmanager
def opened(member: Member, encoding: str | None) -> Iterator[IO]:
    with member.open() as raw:
        try:
            yield io.TextIOWrapper(raw, encoding) if encoding else raw
        except UnicodeError as error:
            raise InputError(
                f"{member} is not {str(encoding).removesuffix('-sig')} text. Save it as UTF-8; or pass "
                'encoding="cp1252" for Excel\'s CSV, or encoding="utf-16" for its Unicode text.'
            ) from error


def _blocks(stream: IO, member: Member, header: Header, size: int, end: Callable) -> Iterator[bytes]:
    following = header.first_row.encode() + _read_block(stream, member, size)
    while block := following:
        following = _read_block(stream, member, size)
        yield block if following else end(block, header)


def _read_block(stream: IO, member: Member, size: int) -> bytes:
    """Whole rows: a line end inside quotes ends none."""
    block = stream.read(size) + _read_line(stream, member)
    quote, rest = '"' if isinstance(block, str) else b'"', block[:0]
    quoted = quote in block and block.count(quote) % 2
    while quoted and len(rest) < _LONGEST_QUOTE and (line := _read_line(stream, member)):
        rest, quoted = rest + line, line.count(quote) % 2 == 0
    return (block + rest).encode() if isinstance(block, str) else block + rest


def split_fields(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return []


def _read_line(stream: IO, member: Member) -> Any:
    if len(line := stream.readline(LONGEST_ROW + 1)) > LONGEST_ROW:
        raise InputError(f"{member} has a row of more than {LONGEST_ROW:,} characters. Give each sample a row.")
    return line


def _find_header(stream: IO, member: Member, finder: Exact) -> Header:
    """The first line that names every column. Titles and notes may lie above it."""
    tried = [Header([], [], " ", 1)]
    for line in range(1, _HEADER_LINES + 1):
        raw = _read_line(stream, member)
        text = (raw if isinstance(raw, str) else raw.decode(errors="replace")).strip("\ufeff\r\n")
        for separator in (separator for separator in _SEPARATORS if separator in text):
            names = split_fields(text.strip("# ") if separator == " " else text, separator)[:_MOST_COLUMNS]
            tried.append(Header(names, finder.roles(names), separator, line))
            if header := finder.found(tried[-1], tried):
                finder.check(header.names, header.roles, f"{member}, row {line}")
                return header._replace(first_row=raw if header.line < line else "")
    nearest = finder.nearest(tried)
    finder.check(nearest.names, nearest.roles, f"{member}, row {nearest.line}")
    raise NoRecording(f"{member} has no numbers in those columns. Count their positions from 0.")


def _parsed_ahead(blocks: Iterator[bytes], header: Header, columns: Mapping[str, pa.DataType]) -> Iterator[Future]:
    with ThreadPoolExecutor(_AHEAD) as threads:
        waiting: deque[Future] = deque()
        for block in blocks:
            waiting.append(threads.submit(_parse_ragged, block, header, columns))
            if len(waiting) > _AHEAD:
                yield waiting.popleft()
        yield from waiting


def _parse_ragged(block: bytes, header: Header, columns: Mapping[str, pa.DataType]) -> pa.Table:
    """Rows may be blank, be lined up with spaces, or differ from the header in the empty fields at their end."""
    with suppress(pa.ArrowInvalid):
        return _parse(block, header, columns)
    width, named, text = len(header.names), header.named, io.StringIO()
    writer = csv.writer(text, delimiter=header.separator)
    with suppress(csv.Error):
        for row in csv.reader(io.StringIO(block.decode("latin-1")), delimiter=header.separator, skipinitialspace=True):
            row = row if "".join(row).strip(" \t,;|\x1a") else [""] * width
            fits = len(row) >= named and not "".join(row[width:]).strip()
            writer.writerow((row + [""] * width)[:width] if fits else row)
        block = text.getvalue().encode("latin-1")
    return _parse(block, header, columns)


def _parse(block: bytes, header: Header, columns: Mapping[str, pa.DataType]) -> pa.Table:
    decimal_comma = header.separator != "," and re.search(rb"\d,\d", block[:2000])
    return arrow_csv.read_csv(
        pa.BufferReader(block),
        # On one thread, and with empty lines kept, Arrow's errors count rows as the file does.
        arrow_csv.ReadOptions(column_names=header.roles, use_threads=False, block_size=len(block) + 1),
        arrow_csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(
            column_types=dict(columns),
            include_columns=list(columns),
            null_values=[""],
            strings_can_be_null=True,
            decimal_point="," if decimal_comma else ".",
        ),
    )


def _bad_row(
    error: pa.ArrowInvalid, header: Header, columns: Mapping[str, pa.DataType], member: Member, line: int
) -> InputError:
    """Of a block that starts at `line`."""
    found = re.search(r"Row #(\d+): (.*)", str(error), re.DOTALL)
    row, cause = (line + int(found[1]) - 1, found[2]) if found else (line, str(error))
    forms = ", with times like 2016-11-13 02:18:00.010 and plain numbers" * (pa.float32() in columns.values())
    return InputError(
        f"{member}, row {row}: {cause[:200]}. Each row needs the header's {len(header.names)} fields{forms}."
    )
