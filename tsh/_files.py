"""Atomic writes, checksums, the project's and the cache's folders, digests and progress."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock
from platformdirs import user_cache_path
from tqdm import tqdm

from tsh._errors import Damaged, InputError, check_version


def notices() -> TextIO:
    """Where progress goes. JupyterLab would paint stderr red; make shows it, and keeps it out of the notebook."""
    return sys.stdout if "ipykernel" in sys.modules and not os.environ.get("TSH_BY_MAKE") else sys.stderr


def progress(*items: Any, **options: Any) -> Any:
    """A bar that is silent for quick work, and erased when done."""
    return tqdm(*items, delay=2, leave=False, mininterval=1, file=notices(), **options)


def project_root() -> Path:
    """The checkout that we are in or were imported from; else, as under an installed wheel, the current folder."""
    places = Path.cwd(), *Path.cwd().parents, Path(__file__).resolve().parent.parent
    return next((place for place in places if (place / "paper" / "published").is_dir()), Path.cwd())


def cache_folder() -> Path:
    return Path(os.environ.get("TSH_CACHE") or user_cache_path("tsh")).expanduser()


def digest(*parts: Any) -> str:
    """A short name for JSON-like values that is the same in every process."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "a file is in the way" if isinstance(error, FileExistsError | NotADirectoryError) else error.strerror
        raise InputError(f"Cannot make the folder {folder}: {cause}. Choose another.") from error


def lock_of(path: Path) -> FileLock:
    """For a user's file or folder, beside which we leave nothing."""
    make_folder(cache_folder() / "locks")
    return FileLock(cache_folder() / "locks" / digest(path.resolve()))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` only if the block succeeds."""
    make_folder(path.parent)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, default=str) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise Damaged(path, f"it is not JSON ({error})") from error


def verify(place: object, stored: str | bytes | None, found: object, advice: str = "") -> None:
    """The check of every stored format. Early versions stored no checksum, and nor do other people's programs."""
    if stored is not None and stored not in (str(found), str(found).encode()):
        raise Damaged(place, f"it does not match its checksum{advice}")


def sealed(fields: Mapping[str, Any]) -> dict[str, Any]:
    """With a checksum of the fields as JSON gives them back, so that no change of layout or line ends breaks it."""
    plain = json.loads(json.dumps(fields, default=str))
    return plain | {"checksum": digest(plain)}


def unsealed(stored: Any, place: object, readable: int) -> dict[str, Any]:
    """The fields, of a version up to `readable`."""
    if not isinstance(stored, dict) or "version" not in stored:
        raise Damaged(place, "it names no format version")
    check_version(place, stored["version"], readable)
    fields = {name: value for name, value in stored.items() if name != "checksum"}
    verify(place, stored.get("checksum"), digest(fields), " (after an edit of your own, delete that field)")
    return fields


def write_sealed(path: Path, fields: Mapping[str, Any], **files: Path) -> None:
    """It vouches for `files` too, so write it after them."""
    write_json(path, sealed({**fields, **{f"{name}_checksum": file_digest(file) for name, file in files.items()}}))


def read_sealed(path: Path, readable: int, **files: Path) -> dict[str, Any]:
    fields = unsealed(read_json(path), path, readable)
    for name, file in files.items():
        verify(file, fields.get(f"{name}_checksum"), file_digest(file))
    return fields


@contextmanager
def open_parquet(source: Path | IO[bytes], place: object) -> Iterator[pq.ParquetFile]:
    """Each page is checked as it is read."""
    try:
        with pq.ParquetFile(source, pre_buffer=False, buffer_size=1 << 20, page_checksum_verification=True) as file:
            yield file
    except InputError:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        raise Damaged(place, f"it cannot be read as Parquet of plain columns ({str(error).strip()[:200]})") from error


def write_table(path: Path, table: pa.Table, level: int | None = None) -> None:
    """As Parquet. Its own checksums cover the pages alone, so ours covers names, values and metadata."""
    table = table.replace_schema_metadata(_metadata(table) | {b"checksum": _table_digest(table)})
    with atomic(path) as temporary:
        pq.write_table(table, temporary, compression="zstd", compression_level=level, write_page_checksum=True)


def read_table(path: Path) -> pa.Table:
    with open_parquet(path, path) as file:
        table = file.read()
        verify(path, (table.schema.metadata or {}).get(b"checksum"), _table_digest(table))
    return table


def _metadata(table: pa.Table) -> dict[bytes, bytes]:
    return {key: value for key, value in (table.schema.metadata or {}).items() if key != b"checksum"}


def _table_digest(table: pa.Table) -> str:
    columns = [digest(column.to_pylist()) for column in table.columns]
    return digest(table.column_names, columns, sorted(_metadata(table).items()))
