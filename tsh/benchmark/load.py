"""The way in to a stored benchmark, ours or the authors'."""

import json
import warnings
from collections.abc import Iterable
from pathlib import Path

import pyarrow.parquet as pq

from tsh._errors import InputError, check_version
from tsh.benchmark.authors import file_benchmark, open_files
from tsh.benchmark.generate import find_task
from tsh.benchmark.store import BENCHMARK_VERSION, FILE, Benchmark, infeasible_table
from tsh.data.cohort import Cohort, find_cohort
from tsh.haystack.recipe import INSERTION_VERSION
from tsh.tasks import TASKS
from tsh.tasks.task import Task


def load_benchmark(folder: str | Path, cohort: Cohort | None = None, *, tasks: Iterable[Task | str] = ()) -> Benchmark:
    """Open what `bench.save` wrote, or a folder in the authors' layout.

    Without `cohort`, a saved benchmark's cohort is looked up in the cache by hash. `tasks` are those of your own
    that it was generated with.
    """
    folder = Path(folder).expanduser()
    if (folder / FILE).exists():
        return _open_saved(folder / FILE, cohort, tasks)
    bench = open_files(folder)
    if len(bench.misfits):
        reasons = "; ".join(f"{n:,}: {reason}" for reason, n in bench.misfits.reason.value_counts().items())
        warnings.warn(
            f"The gold answers of {len(bench.misfits):,} of {len(bench):,} rows do not fit their questions "
            f"({reasons}). They are kept as they are, and bench.misfits lists them.",
            stacklevel=2,
        )
    return bench


def _open_saved(path: Path, cohort: Cohort | None, tasks: Iterable[Task | str]) -> Benchmark:
    try:
        rows = pq.read_table(path).combine_chunks()
        header = json.loads((rows.schema.metadata or {})[b"tsh"])
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged. Give a folder that bench.save wrote.") from error
    check_version(path, header.get("version"), BENCHMARK_VERSION)
    check_version(f"The insertion of {path}", header["insertion"], INSERTION_VERSION)
    settings, infeasible = header["settings"], infeasible_table(header["infeasible"])
    if "folder" in settings:
        if not Path(settings["folder"]).is_dir():
            raise InputError(f"{path} is an index of {settings['folder']}, which is gone. Open that folder itself.")
        return file_benchmark(settings, infeasible, rows)
    name, wanted = header["cohort"]["name"], header["cohort"]["hash"]
    cohort = cohort or find_cohort(wanted)
    if cohort is None or cohort.hash != wanted:
        raise InputError(
            f"{path} needs the {name} cohort with hash {wanted}, "
            f"{f'not {cohort.hash}' if cohort else 'which is not in the cache'}. "
            f'Load the data that it was made from, and pass cohort=tsh.load_cohort("{name}", ...).'
        )
    own = [task for task in map(find_task, tasks) if task.name in settings["difficulty"].keys() - TASKS]
    if missing := settings["difficulty"].keys() - {*TASKS, *(task.name for task in own)}:
        raise InputError(f"{path} was generated with a task of your own, {min(missing)}. Pass it in tasks=[...].")
    return Benchmark(cohort._in_fold(settings.get("fold", 0)), settings, infeasible, rows, own)
