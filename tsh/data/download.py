"""A download that resumes, and that takes its name only when it is whole."""

import hashlib
import zipfile
from pathlib import Path

import requests
from filelock import FileLock
from requests.adapters import HTTPAdapter, Retry

from tsh._errors import InputError
from tsh._files import make_folder, progress

_RETRY = Retry(6, backoff_factor=1, status_forcelist=(408, 429, 500, 502, 503, 504), raise_on_status=False)
_REMEDY = "Run again, or fetch it yourself and give its path (DATA=path for make)."


def download(url: str, path: Path, sha256: str | None) -> Path:
    """Fetch the zip at `url`, unless `path` holds it."""
    partial = path.with_name(path.name + ".part")
    make_folder(path.parent)
    with FileLock(path.with_name(path.name + ".lock")):
        if zipfile.is_zipfile(path):
            return path
        _fetch(url, partial)
        with partial.open("rb") as stream:
            whole = hashlib.file_digest(stream, "sha256").hexdigest() == sha256 if sha256 else True
        if not (whole and zipfile.is_zipfile(partial)):
            partial.unlink()
            raise InputError(f"{url} did not give the expected zip (SHA-256 {sha256 or 'not known'}). {_REMEDY}")
        return partial.replace(path)


def _fetch(url: str, partial: Path) -> None:
    """Go on for as long as the file grows."""
    while True:
        before = _size(partial)
        try:
            return _fetch_rest(url, partial)
        except requests.RequestException as error:
            if _size(partial) <= before:
                raise InputError(f"Could not download {url} ({error}). {_REMEDY}") from error


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch_rest(url: str, partial: Path) -> None:
    have = _size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    (session := requests.Session()).mount(url.partition(":")[0] + "://", HTTPAdapter(max_retries=_RETRY))
    with session, session.get(url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code == 416:  # nothing lies past what we have
            return
        response.raise_for_status()
        if response.status_code != 206:  # the server starts again from the top
            have = 0
        total = have + int(response.headers.get("Content-Length", 0))
        with (
            partial.open("ab" if have else "wb") as out,
            progress(desc="Downloading", initial=have, total=total, unit="B", unit_scale=True) as bar,
        ):
            for chunk in response.iter_content(1 << 14):  # a drop loses the chunk that it falls in
                bar.update(out.write(chunk))
