"""The way in to every data set."""

import inspect
from pathlib import Path
from typing import Any

from tsh._errors import InputError, check_name
from tsh._files import cache_folder
from tsh.data import capture24, own, selfback, simulated, wisdm
from tsh.data.cohort import Cohort
from tsh.data.download import download
from tsh.data.ingest import ingest

_PUBLISHED = {"capture24": capture24, "selfback": selfback, "wisdm": wisdm}
DATASETS = ("simulated", *_PUBLISHED, "csv")


def load_cohort(name: str = "simulated", path: str | Path | None = None, **options: Any) -> Cohort:
    """Read a data set into the cache, or open it from there.

    `path` is a zip or a folder, or for `csv` also a file. Without one, a published data set is downloaded.
    `simulated` takes the options `participants`, `hours`, `rate` and `seed`. For those of `csv`, see docs/own-data.md.
    """
    check_name("data set", name, DATASETS)
    if name in _PUBLISHED:
        if options:
            raise InputError(f"{name} takes no options. Remove {', '.join(options)}.")
        loader = _PUBLISHED[name]
        path = path or download(loader.URL, cache_folder() / "downloads" / f"{name}.zip", loader.SHA256)
        path = Path(path).expanduser()
        return wisdm.load(path) if loader is wisdm else ingest(loader.source(path))
    for option in options:
        known = inspect.signature(own.load if name == "csv" else simulated.source).parameters
        check_name("option", option, [parameter for parameter in known if parameter != "path"])
    if name == "csv":
        if not path:
            raise InputError("csv needs the path of a file, folder or zip (DATA=path for make).")
        return own.load(Path(path).expanduser(), **options)
    if path is not None:
        raise InputError(f"Simulated data reads no file. To read {path}, name its data set: {DATASETS[1:]}.")
    return ingest(simulated.source(**options))
