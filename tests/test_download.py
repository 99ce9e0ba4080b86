import hashlib
import io
import zipfile
from types import SimpleNamespace

import pytest

import tsh
from tests.files import write_selfback, zipped
from tests.project import ROOT
from tests.servers import serving
from tsh.data import selfback
from tsh.data.download import download


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return zipped(write_selfback(tmp_path_factory.mktemp("download") / "data", people=3, rows=2000)).read_bytes()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=(taken := []).append))
    return taken


def test_a_busy_server_is_given_more_and_more_time(tmp_path, archive, pauses):
    replies = [(503, {}, b""), (503, {}, b""), (429, {"Retry-After": 20}, b""), (502, {}, b""), (200, {}, archive)]
    with serving(lambda request: replies.pop(0)) as url:
        assert download(url, tmp_path / "data.zip", None).read_bytes() == archive
    assert pauses == [2, 20, 8]


@pytest.mark.parametrize(("status", "waited"), [(404, 0), (503, 62)])
def test_a_download_that_gets_nowhere_ends(tmp_path, pauses, status, waited):
    with serving(lambda request: (status, {}, b"")) as url, pytest.raises(tsh.InputError, match=str(status)):
        download(url, tmp_path / "data.zip", None)
    assert sum(pauses) == waited


def test_a_download_that_advances_is_never_given_up(tmp_path, archive, pauses):
    def respond(request):
        rest = archive[int(request.headers.get("Range", "bytes=0-")[6:-1]) :]
        return 206, {"Content-Length": len(rest)}, rest[: len(archive) // 20]

    (tmp_path / "data.zip").write_bytes(archive[:-100])  # a cut copy is fetched again
    with serving(respond) as url:
        assert download(url, tmp_path / "data.zip", None).read_bytes() == archive
    assert not pauses


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_dropped_download_goes_on(tmp_path, archive, honours_ranges):
    asked = []

    def respond(request):
        asked.append(int(request.headers.get("Range", "bytes=0-")[6:-1]))
        if len(asked) == 1:
            return 200, {"Content-Length": len(archive)}, archive[: len(archive) // 2]
        return (206, {}, archive[asked[-1] :]) if honours_ranges else (200, {}, archive)

    with serving(respond) as url:
        for _ in range(2):
            path = download(url, tmp_path / "data.zip", hashlib.sha256(archive).hexdigest())
    assert path.read_bytes() == archive
    assert len(asked) == 2 and asked[1] > 0


@pytest.mark.parametrize(
    ("status", "body", "sha256"), [(200, None, "0" * 64), (200, b"<html>", None), (503, b"", None)]
)
def test_a_wrong_download_is_not_kept(tmp_path, archive, status, body, sha256):
    with serving(lambda request: (status, {}, archive if body is None else body)) as url:
        with pytest.raises(tsh.InputError, match="fetch it yourself"):
            download(url, tmp_path / "data.zip", sha256)
        assert not (tmp_path / "data.zip").exists() and not (tmp_path / "data.zip.part").exists()


def as_on_github(archive, path):
    """With the thigh's files and another set of classes beside ours."""
    with zipfile.ZipFile(io.BytesIO(archive)) as ours, zipfile.ZipFile(path, "w") as out:
        for name in (name for name in ours.namelist() if name.endswith(".csv")):
            for folder in "9_class/wrist34", "9_class/thigh34", "6_class/wrist34":
                content = ours.read(name) if folder == "9_class/wrist34" else b"time,x,y,z\n"
                out.writestr(name.replace("selfBACK/w", f"Datasets-3ab9d72/raw/{folder}"), content)
    return path.read_bytes()


def test_selfback_is_downloaded_only_as_the_copy_behind_our_results(archive, empty_cache, monkeypatch, tmp_path):
    (empty_cache / "downloads").mkdir(parents=True)
    (official := empty_cache / "downloads" / "selfback.zip").write_bytes(archive)  # as earlier releases left it
    served, asked = as_on_github(archive, tmp_path / "commit.zip"), []
    with serving(lambda request: asked.append(1) or (200, {}, served)) as url:
        monkeypatch.setattr(selfback, "URL", url)
        with pytest.raises(tsh.InputError, match=f"our results are on {selfback.COHORT_HASH}"):
            tsh.load_cohort("selfback")
        monkeypatch.setattr(selfback, "COHORT_HASH", tsh.load_cohort("selfback", official).hash)
        for _ in range(2):
            assert len(tsh.load_cohort("selfback").participants) == 3
    assert len(asked) == 2


def test_the_pinned_hash_is_that_of_the_committed_results():
    assert f'"{selfback.COHORT_HASH}"' in (ROOT / "figures/laptop/run.json").read_text()
