"""Anyone's recordings: CSV or Parquet, as one file, a folder or a zip."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tsh._errors import InputError, check_name
from tsh._files import digest, progress
from tsh.data.archive import Member, content_key, list_members
from tsh.data.cohort import Cohort
from tsh.data.columns import ROLES, Recogniser
from tsh.data.csv_reader import Rows, read_rows
from tsh.data.staging import RATES, UNITS, Rules, load_staged
from tsh.data.times import TIME_UNITS, BadValue, TimeReader

_SPELT_UNITS = {"m/s2": "m/s^2", "m/s²": "m/s^2", "m/s/s": "m/s^2", "milli-g": "mg", "millig": "mg"}
_NO_VALUE = pa.array(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "?"])
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def load(
    path: Path,
    columns: Mapping[str, str] | None = None,
    units: str = "g",
    rate: float | None = None,
    sedentary: Sequence[str] = (),
    rename: Mapping[str, str | None] | None = None,
    time_unit: str | None = None,
    dayfirst: bool | None = None,
    recorded_rate: float | None = None,
    gravity: bool = True,
    encoding: str = "utf-8-sig",
) -> Cohort:
    """docs/own-data.md explains the options."""
    units = _SPELT_UNITS.get(str(units).lower(), str(units).lower())
    check_name("units", units, UNITS)
    check_name("time_unit", time_unit or "s", TIME_UNITS)
    for name, hertz in ("rate", rate), ("recorded_rate", recorded_rate):
        if hertz is not None and not (isinstance(hertz, Real) and RATES[0] <= float(hertz) <= RATES[1]):
            raise InputError(f"{name} must be from {RATES[0]} to {RATES[1]:,} Hz, not {hertz!r}.")
    for name, value, kind, example in (
        ("columns", columns or {}, Mapping, '{"x": "wrist_x"}'),
        ("rename", rename or {}, Mapping, '{"1": "walking"}'),
        ("dayfirst", False if dayfirst is None else dayfirst, bool, "True"),
        ("gravity", gravity, bool, "False"),
    ):
        if not isinstance(value, kind):
            raise InputError(f"{name} must be like {example}, not {value!r}.")
    try:
        codecs.lookup(encoding)
    except (LookupError, TypeError) as error:
        raise InputError(f'Unknown encoding {encoding!r}. Try "cp1252" or "utf-16".') from error
    recogniser, files = Recogniser(columns or {}), _files(path)
    still = sorted(map(str, sedentary if isinstance(sedentary, list | tuple | set) else [sedentary] * bool(sedentary)))
    rules = Rules(units, rate, recorded_rate, still, {str(k): v for k, v in (rename or {}).items()}, gravity)
    report: dict[str, Any] = {"files": len(files), "rows": 0, "dropped": Counter()}

    def blocks() -> Iterator[pd.DataFrame]:
        for member, person in progress(files, desc="Reading files"):
            times = TimeReader(time_unit, dayfirst)
            for rows in _rows(member, recogniser, encoding):
                report["rows"] += len(rows.table)
                if len(block := _block(rows, member, person, times, report["dropped"])):
                    yield block
        report.update(columns=sorted(recogniser.used), ignored_columns=sorted(recogniser.ignored))

    content = digest(content_key((person, member) for member, person in files), columns, time_unit, dayfirst, encoding)
    return load_staged("csv", content, blocks(), rules, report)


def _files(path: Path) -> list[tuple[Member, str | None]]:
    """Each with the participant that its name gives, if it gives one."""
    if path.is_file() and path.suffix.lower() not in (".zip", ".xlsx", ".ods"):
        members = [Member(path.parent, PurePosixPath(path.name))]
    else:
        listed = sorted(list_members(path), key=lambda member: member.name)
        tables = [m for m in listed if re.search(r"\.([ct]sv(\.gz)?|parquet)$", m.name.name.lower())]
        members = tables or [m for m in listed if re.search(r"\.txt(\.gz)?$", m.name.name.lower())]
    if not members:
        raise InputError(f"{path} holds no .csv, .tsv, .csv.gz or .parquet file. Save the recordings as CSV.")
    stems = [re.sub(r"(?i)\.\w+(\.gz)?$", "", member.name.name) for member in members]
    for names in stems, [member.name.parent.name for member in members]:
        if len(set(names)) == len(members):
            return list(zip(members, names, strict=True))
    return [(member, None) for member in members]


def _rows(member: Member, recogniser: Recogniser, encoding: str) -> Iterator[Rows]:
    if member.name.suffix.lower() != ".parquet":
        yield from read_rows(member, dict.fromkeys(ROLES, pa.string()), recogniser, encoding)
        return
    with member.open() as stream:
        try:
            file, row = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20), 1
            names = file.schema_arrow.names
            roles = recogniser.roles(names)
            recogniser.check(names, roles, str(member))
            wanted = {name: role for name, role in zip(names, roles, strict=True) if role in ROLES}
            for batch in file.iter_batches(columns=list(wanted), use_threads=False):
                table = pa.table({role: batch[name].cast(pa.string()) for name, role in wanted.items()})
                yield Rows(table, np.arange(row, row := row + len(table)))
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{member} is damaged, or is not a Parquet file of plain columns ({error}).") from error


def _block(rows: Rows, member: Member, person: str | None, times: TimeReader, dropped: Counter) -> pd.DataFrame:
    if person is None and "participant" not in rows.table.column_names:
        raise InputError(
            f"{member} has no participant column, and neither the files' names nor their folders' are one to a person. "
            "Add the column, or pass columns={'participant': ...}."
        )
    texts = {
        name: pc.utf8_trim_whitespace(pc.fill_null(rows.table[name], "")).combine_chunks()
        for name in rows.table.column_names
    }
    texts.setdefault("participant", pa.repeat(person, len(rows.table)))
    gaps = [pc.is_in(pc.ascii_lower(texts[name]), _NO_VALUE).to_numpy(False) for name in ("time", "x", "y", "z")]
    whole = ~np.any([*gaps, pc.equal(texts["participant"], "").to_numpy(False)], axis=0)
    dropped["with a missing value"] += int((~whole).sum())
    texts = {name: column.filter(whole) for name, column in texts.items()}
    block = pa.table({name: texts[name] for name in ("participant", "activity")}).to_pandas()
    name = "time"
    try:
        if len(block) and pc.match_substring_regex(_dotted(texts["time"][:1]), _NUMBER)[0].as_py():
            block["clock"] = times.from_numbers(_numbers(texts["time"]), pd.factorize(block.participant)[0])
        elif len(block):
            block["clock"] = times.from_text(texts["time"])
        for name in "xyz":
            block[name] = _numbers(texts[name])
    except BadValue as error:
        index, cause = error.args
        value = texts[name][index].as_py()[:60]
        raise InputError(f"{member}, row {rows.numbers[whole][index]}: {name} {value!r} {cause}.") from None
    return block


def _dotted(column: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.replace_substring(column, ",", "."), "−", "-")


def _numbers(column: pa.Array) -> np.ndarray:
    column = _dotted(column)
    numeric = pc.match_substring_regex(column, _NUMBER)
    values = pc.if_else(numeric, column, "nan").cast(pa.float64()).to_numpy()
    if (bad := ~(np.abs(values) < 1e30)).any():
        raise BadValue(bad.argmax(), "is not a number. Write it with one decimal mark and no other separator")
    return values
