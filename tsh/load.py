"""The three ways in. Each chooses between our own formats and an adapter."""

import inspect
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tsh._errors import InputError, check_kind, check_name
from tsh._files import cache_folder
from tsh.benchmark.authors.reading import open_files, open_indexed
from tsh.benchmark.evaluate import Model
from tsh.benchmark.load import open_saved, read_saved
from tsh.benchmark.store import FILE, Benchmark
from tsh.data import capture24, selfback, simulated, wisdm
from tsh.data.cohort import Cohort, open_cohort
from tsh.data.download import download
from tsh.data.ingest import folder_of, ingest
from tsh.data.own import files
from tsh.data.own.options import Options
from tsh.models.shipped import SHIPPED, WEIGHTS, Shipped
from tsh.tasks.task import Task

_PUBLISHED = {"capture24": capture24, "selfback": selfback, "wisdm": wisdm}
DATASETS = ("simulated", *_PUBLISHED, "csv", "saved")


def load_cohort(name: str = "simulated", path: str | Path | None = None, **options: Any) -> Cohort:
    """Read a data set into the cache, or open it from there.

    `path` is a zip or a folder, or for `csv` also a file. Without one, a published data set is downloaded.
    For `saved`, it is the folder that `cohort.save` wrote.
    `simulated` takes the options `participants`, `hours`, `rate` and `seed`; docs/bring-your-own.md has `csv`'s.
    """
    check_name("data set", name, DATASETS)
    if options and name in (*_PUBLISHED, "saved"):
        raise InputError(f"{name} takes no options. Remove {', '.join(options)}.")
    if name == "saved":
        return _saved_cohort(Path(path or "").expanduser().resolve())
    if name in _PUBLISHED:
        loader = _PUBLISHED[name]
        if loader is selfback and not path:
            return _our_selfback()
        path = path or download(loader.URL, cache_folder() / "downloads" / f"{name}.zip", loader.SHA256)
        path = Path(path).expanduser()
        return wisdm.load(path) if loader is wisdm else ingest(loader.source(path))
    for option in options:
        check_name("option", option, inspect.signature(Options if name == "csv" else simulated.source).parameters)
    if name == "csv":
        if not path:
            raise InputError("csv needs the path of a file, folder or zip (DATA=path for make).")
        given = {option: value for option, value in options.items() if value is not None}
        return files.load(Path(path).expanduser(), Options(**given))
    if path is not None:
        raise InputError(f"Simulated data reads no file. To read {path}, name its data set: {DATASETS[1:]}.")
    return ingest(simulated.source(**options))


def _saved_cohort(folder: Path) -> Cohort:
    """From a copy in the cache, where saved benchmarks and other processes look for it."""
    if not (folder / "cohort.json").exists():
        raise InputError(f"{folder} is no folder that cohort.save wrote. Give one (DATA=path for make).")
    saved = open_cohort(folder)
    if cache_folder().resolve() in folder.parents:
        return saved
    saved.save(copy := folder_of("saved", saved.name + saved.hash))
    return open_cohort(copy)


def _our_selfback() -> Cohort:
    # Earlier releases kept the official archive, of other people, as selfback.zip.
    path = download(selfback.URL, cache_folder() / "downloads" / "selfback-ours.zip", None)
    if (cohort := ingest(selfback.source(path))).hash != selfback.COHORT_HASH:
        path.unlink()
        raise InputError(
            f"{selfback.URL} gave the cohort {cohort.hash}, and our results are on {selfback.COHORT_HASH}. "
            "Run again, or fetch a copy yourself and give its path (DATA=path for make)."
        )
    return cohort


def load_benchmark(folder: str | Path, cohort: Cohort | None = None, *, tasks: Iterable[Task | str] = ()) -> Benchmark:
    """Open what `bench.save` wrote, or a folder in the authors' layout.

    Without `cohort`, a saved benchmark's cohort is looked up in the cache by hash. `tasks` are those of your own
    that it was generated with.
    """
    check_kind("cohort", cohort, Cohort | None, "what tsh.load_cohort returns")
    folder = Path(folder).expanduser()
    if (folder / FILE).exists():
        header, rows = read_saved(folder / FILE)
        if "folder" in header["settings"]:
            return open_indexed(folder / FILE, header["settings"], rows)
        return open_saved(folder / FILE, header, rows, cohort, tasks)
    bench = open_files(folder)
    if len(bench.misfits):
        reasons = "; ".join(f"{n:,}: {reason}" for reason, n in bench.misfits.reason.value_counts().items())
        warnings.warn(
            f"The gold answers of {len(bench.misfits):,} of {len(bench):,} rows do not fit their questions "
            f"({reasons}). They are kept as they are, and bench.misfits lists them.",
            stacklevel=2,
        )
    return bench


def load_model(folder: str | Path, bench: Benchmark | None = None, architecture: type | None = None) -> Model:
    """A checkpoint as a model for `evaluate`: a folder, or the name of one that is shipped, such as "event-reader".

    An oracle needs `bench`, to read its true timelines. An encoder that is not ours needs its class, as `architecture`.
    """
    from tsh.models.checkpoint import read_checkpoint  # these bring in torch
    from tsh.models.language.events.model import load_reader
    from tsh.models.language.model import load_language_model
    from tsh.models.segmenter.scanner import load_segmenter

    shipped = folder in SHIPPED and not Path(folder).is_dir()
    checkpoint = read_checkpoint(WEIGHTS / folder if shipped else Path(folder).expanduser())
    if "needle_frames" in checkpoint.settings:
        model: Model = load_reader(checkpoint, bench)
    elif "encoder" in checkpoint.settings["config"]:
        model = load_language_model(checkpoint, bench, architecture)
    else:
        model = load_segmenter(checkpoint, bench)
    if shipped:
        model = Shipped(str(folder), model, checkpoint.settings)
        if bench is not None:
            model.check(bench.cohort)
    return model
