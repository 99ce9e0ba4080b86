"""Whether a notebook is up to date: its stamp has a key of all that it could read, and digests of what it wrote."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tsh._errors import InputError
from tsh._files import digest, file_digest, read_json, write_json
from tsh.cache.identity import Named, identity
from tsh.cache.sources import PACKAGE
from tsh.models.chat.model import ChatModel
from tsh.models.language.config import ModelConfig
from tsh.run.launch import Launcher
from tsh.run.notebooks import GATHERER, ON_ECG, ON_FILES
from tsh.run.runs import Run

_GATHERED = ("*/*.csv", "classification.csv", "length_arms.csv")


def read_stamp(run: Run, name: str) -> dict[str, Any]:
    """A damaged one counts as none."""
    try:
        return read_json(stamp_path(run, name))
    except (InputError, FileNotFoundError):
        return {}


def files_of(run: Run, name: str) -> dict[str, str]:
    """What a notebook wrote, with the digest of each."""
    return read_stamp(run, name).get("files", {})


def write_stamp(run: Run, name: str, record: dict[str, Any], written: Iterable[Path]) -> None:
    write_json(stamp_path(run, name), record | {"files": _digests(run, written)})


def stamp_path(run: Run, name: str) -> Path:
    return run.build / "stamps" / f"{name}.json"


def is_current(run: Run, name: str, key: str) -> bool:
    files = files_of(run, name)
    return read_stamp(run, name).get("key") == key and files == _digests(run, [run.root / file for file in files])


def key_of(run: Run, name: str) -> str:
    """All that a notebook could read. One that is executed again finds its expensive work in the store."""
    files = [run.root / "notebooks" / f"{name}.py", *run.root.glob("paper/published/*"), *PACKAGE.rglob("*.py")]
    files += [PACKAGE / "run" / "profiles.yaml"]
    if name == GATHERER:
        files += [file for pattern in _GATHERED for file in run.results.folder.glob(pattern)]
    elif run.files and name == ON_FILES[-1]:
        files += [path for other in ON_FILES[:-1] if (path := run.results.find(f"retrieval/{other[3:]}"))]
    settings, inputs = run.settings, []
    if name != GATHERER:
        configs: list[Any] = [*map(settings.model, settings.train), *run.own_models.values()]
        named = [getattr(model, "architecture", model) for model in configs] + Launcher(settings).tasks
        own = [n if isinstance(n, ChatModel) else Named(n) for n in named if not str(n).startswith("tsh.")]
        inputs = [identity(own), run.cohort.hash]
        ecg = [run.ecg, *sorted(run.ecg.rglob("*"))] if run.ecg and name == ON_ECG else []
        inputs += [file_digest(file) for file in ecg if file.is_file()]
        inputs += [run.bench.fingerprint(run.bench.table.id)] if run.files else []
        folders = [Path(p) for c in configs if isinstance(c, ModelConfig) for p in (c.training.init, c.backbone) if p]
        folders += run.root.glob(f"build/{run.from_run}/models/*") if run.from_run else []
        inputs += [f"{f} {f.stat().st_mtime_ns}" for folder in folders for f in sorted(folder.glob("*.safetensors"))]
    return digest(settings.model_dump(), run.from_run, run.model, inputs, [file_digest(file) for file in sorted(files)])


def _digests(run: Run, paths: Iterable[Path]) -> dict[str, str]:
    return {path.relative_to(run.root).as_posix(): file_digest(path) for path in paths if path.exists()}
