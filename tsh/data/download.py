"""A download that resumes, and that takes its name only when it is whole."""

import hashlib
import zipfile
from pathlib import Path

import requests
from filelock import FileLock

from tsh._errors import InputError
from tsh._files import progress

_ATTEMPTS = 4


def download(url: str, path: Path, sha256: str | None) -> Path:
    """Fetch the zip at `url`, unless `path` exists."""
    partial = path.with_name(path.name + ".part")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(path.name + ".lock")):
        if path.exists():
            return path
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                _fetch_rest(url, partial)
                break
            except requests.RequestException as error:
                if attempt == _ATTEMPTS:
                    raise InputError(
                        f"Could not download {url} ({error}). Run again to resume, "
                        "or fetch it yourself and give its path (DATA=path for make)."
                    ) from error
        with partial.open("rb") as stream:
            whole = hashlib.file_digest(stream, "sha256").hexdigest() == sha256 if sha256 else True
        if not (whole and zipfile.is_zipfile(partial)):
            partial.unlink()
            raise InputError(
                f"{url} did not give the expected zip (SHA-256 {sha256 or 'not known'}). "
                "Run again, or fetch it yourself and give its path (DATA=path for make)."
            )
        return partial.replace(path)


def _fetch_rest(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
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
            for chunk in response.iter_content(1 << 16):
                bar.update(out.write(chunk))
