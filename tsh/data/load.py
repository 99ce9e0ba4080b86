"""The way in to every data set."""

import inspect
from pathlib import Path
from typing import Any

from tsh._errors import InputError, check_name
from tsh._files import cache_folder
from tsh.data import capture24, selfback, simulated
from tsh.data.cohort import Cohort
from tsh.data.download import download
from tsh.data.ingest import ingest

_RECORDED = {"capture24": capture24, "selfback": selfback}
DATASETS = ("simulated", *_RECORDED)


def load_cohort(name: str = "simulated", path: str | Path | None = None, **options: Any) -> Cohort:
    """Read a data set into the cache, or open it from there.

    `path` is a zip or a folder; without one, a real data set is downloaded.
    `simulated` takes the options `participants`, `hours`, `rate` and `seed`.
    """
    check_name("data set", name, DATASETS)
    if name == "simulated":
        if path is not None:
            raise InputError(f"Simulated data reads no file. To read {path}, name its data set: {DATASETS[1:]}.")
        for option in options:
            check_name("option", option, inspect.signature(simulated.source).parameters)
        return ingest(simulated.source(**options))
    if options:
        raise InputError(f"{name} takes no options. Remove {', '.join(options)}.")
    loader = _RECORDED[name]
    if path is None:
        path = download(loader.URL, cache_folder() / "downloads" / f"{name}.zip", loader.SHA256)
    return ingest(loader.source(Path(path).expanduser()))
