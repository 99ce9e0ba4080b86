"""One view of the files in a zip or a folder, read in place."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from isal import igzip, igzip_threaded, isal_zlib

from tsh._errors import InputError
from tsh._files import digest

_DAMAGED: Any = (EOFError, zipfile.BadZipFile, igzip.BadGzipFile, zlib.error, isal_zlib.error)


@dataclass(frozen=True)
class Member:
    root: Path
    name: PurePosixPath
    entry: zipfile.ZipInfo | None = None

    def __str__(self) -> str:
        return str(self.root / self.name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's bytes, with any gzip undone."""
        try:
            with ExitStack() as stack:
                if self.entry:
                    stream = stack.enter_context(zipfile.ZipFile(self.root)).open(self.entry)
                else:
                    stream = (self.root / self.name).open("rb")
                stack.enter_context(stream)
                if self.name.suffix.lower() == ".gz":  # on a second thread, while the first parses
                    stream = stack.enter_context(igzip_threaded.open(stream, block_size=1 << 22))
                yield stream
        except _DAMAGED as error:
            raise InputError(f"{self} is truncated or damaged ({error}). Download it again.") from error

    def checksum(self) -> tuple[int, int]:
        """Size and CRC-32: a zip lists both, so its gigabytes need no reading."""
        if self.entry:
            return self.entry.file_size, self.entry.CRC
        crc = 0
        with (self.root / self.name).open("rb") as stream:
            while chunk := stream.read(1 << 22):
                crc = isal_zlib.crc32(chunk, crc)
            return stream.tell(), crc


def list_members(path: Path) -> list[Member]:
    if path.is_dir():
        found = [
            Member(path, PurePosixPath(file.relative_to(path).as_posix())) for file in path.rglob("*") if file.is_file()
        ]
    elif not path.exists():
        raise InputError(f"{path} does not exist. Give the data set's zip or its folder.")
    else:
        try:
            with zipfile.ZipFile(path) as archive:
                found = [
                    Member(path, PurePosixPath(entry.filename.replace("\\", "/")), entry)
                    for entry in archive.infolist()
                    if not entry.is_dir()
                ]
        except zipfile.BadZipFile as error:
            raise InputError(
                f"{path} is truncated, or is not a zip. Download it again, or give the data set's folder."
            ) from error
    # Hidden files are litter from editors and from zipping on a Mac.
    return [member for member in found if not any(part.startswith(".") for part in member.name.parts)]


def content_key(members: Iterable[tuple[object, Member]]) -> str:
    """The same for a zip and for its unpacked folder, wherever they lie."""
    return digest([(role, member.checksum()) for role, member in members])


def add_once(found: dict, key: object, member: Member) -> None:
    if found.setdefault(key, member) is not member:
        raise InputError(f"{found[key]} and {member} are the same recording. Remove one of them.")
