"""Files of a model's outputs: the JSON Lines that `evaluate` writes as it goes, and those made elsewhere."""

import json
from collections.abc import Container, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa

from tsh._errors import InputError
from tsh._files import make_folder, sealed, unsealed
from tsh.data.archive import Member
from tsh.data.csv_reader import check_encoding, opened, read_rows

OUTPUTS_VERSION = 3  # 2 added each line's checksum, and 3 its model
COLUMNS = ["id", "output", "error"]
Output = tuple[str, str, str]
_TABLES = {".csv", ".tsv"}
_DIFFERING = "repeated, with different outputs"


def read_outputs(path: Path, encoding: str = "utf-8-sig") -> pd.DataFrame:
    """id, output and error, in the file's order. A failure that was asked again is left out."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a CSV or JSON Lines file of id and output.")
    check_encoding(encoding)
    member = Member(path.parent, PurePosixPath(path.name))
    read = _from_csv if _TABLES & {suffix.lower() for suffix in path.suffixes} else _from_lines
    outputs = pd.DataFrame(read(member, encoding), columns=COLUMNS, dtype=str)
    outputs["id"] = outputs.id.str.strip().str.lower()
    return outputs[(outputs.error == "") | ~outputs.id.duplicated(keep="last")]


def one_each(outputs: pd.DataFrame) -> pd.DataFrame:
    """A sample with outputs that differ gets none, since picking one could only help the model."""
    distinct = outputs.drop_duplicates(["id", "output"])
    differing = distinct.id.duplicated(keep=False)
    blanked = {"output": distinct.output.mask(differing, ""), "error": distinct.error.mask(differing, _DIFFERING)}
    return distinct.assign(**blanked).drop_duplicates("id")


def storable(text: str) -> str:
    """A reply that was cut inside an emoji ends in half a character, which UTF-8 cannot hold."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def resume_outputs(path: Path, ids: Container[str], author: str) -> pd.DataFrame:
    """What an earlier call saved. A last line that a kill cut short is removed, once the file is known to be ours."""
    if path.suffix.lower() in {*_TABLES, ".gz", ".parquet", ".xlsx"} or path.is_dir():
        raise InputError(f"out={path} will be a JSON Lines file. Name it like outputs.jsonl.")
    make_folder(path.parent)
    with path.open("a+b") as file:
        file.seek(0)
        *lines, last = file.read().split(b"\n")
        cut = any(lines) and last and not _is_json(last)
        for number, line in enumerate(lines if cut else [*lines, last], 1):
            if text := line.decode("utf-8-sig", "replace").strip():
                _check_own(text, f"{path}, line {number}", ids, author)
        if cut:
            file.truncate(file.tell() - len(last))
    return read_outputs(path)


def _check_own(line: str, place: str, ids: Container[str], author: str) -> None:
    (sample_id, _, error), fields = _from_line(line, place), json.loads(line)
    if sample_id not in ids:
        raise InputError(f"{place} is an output for another benchmark, {sample_id!r}. Choose another out.")
    if not _is_ours(fields):
        raise InputError(f"{place} was written by another program. Choose another out, or use tsh.score_outputs.")
    if not error and (other := fields.get("model", author)) != author:
        raise InputError(
            f"{place} is an output of the model {other}, and this is {author}. Choose another out; "
            f"or, if they are the same model, pass name={other!r}."
        )


def _is_ours(fields: dict[str, Any]) -> bool:
    return fields.keys() - {"checksum", "model"} == {*COLUMNS, "version"} and isinstance(fields["version"], int)


def append_outputs(path: Path, outputs: Iterable[Output], author: str) -> None:
    own = {"model": author, "version": OUTPUTS_VERSION}
    records = (sealed(dict(zip(COLUMNS, output, strict=True), **own)) for output in outputs)
    lines = (json.dumps(record) + "\n" for record in records)
    with path.open("a+b") as file:
        file.seek(max(0, file.tell() - 1))
        ending = b"" if file.read() in (b"", b"\n") else b"\n"
        file.write(ending + "".join(lines).encode())


def _from_csv(member: Member, encoding: str) -> Iterator[Output]:
    columns = {"id": pa.string(), "output": pa.string()}
    for rows in read_rows(member, columns, encoding=encoding, at_once=True):
        yield from ((row["id"] or "", row["output"] or "", "") for row in rows.table.to_pylist())


def _from_lines(member: Member, encoding: str) -> Iterator[Output]:
    with opened(member, encoding) as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield _from_line(line, f"{member}, line {number}")


def _from_line(line: str, place: str) -> Output:
    try:
        fields: dict[str, Any] = {name.strip().lower(): value for name, value in json.loads(line).items()}
        sample_id, output = fields["id"], fields["output"]
    except (ValueError, AttributeError, KeyError):
        raise InputError(
            f'{place}: each line must be like {{"id": "...", "output": "..."}}. A CSV file\'s name must end in .csv.'
        ) from None
    if isinstance(output, list | dict):
        raise InputError(f"{place}: output must be the model's text, not {str(output)[:60]}.")
    if _is_ours(fields):
        unsealed(fields, place, OUTPUTS_VERSION)
    texts = sample_id, "" if output is None else output, fields.get("error") or ""
    return storable(str(texts[0])), storable(str(texts[1])), storable(str(texts[2]))


def _is_json(text: bytes) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
