"""Opens what `bench.save` wrote."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from tsh._errors import Damaged, InputError, check_version
from tsh._files import read_table
from tsh.benchmark.generate import checked_tasks
from tsh.benchmark.store import BENCHMARK_VERSION, Benchmark, infeasible_table
from tsh.data.cohort import Cohort, find_cohort
from tsh.haystack.recipe import INSERTION_VERSION
from tsh.tasks import TASKS
from tsh.tasks.task import Task


def read_saved(path: Path) -> tuple[dict[str, Any], pa.Table]:
    rows = read_table(path).combine_chunks()
    try:
        header = json.loads((rows.schema.metadata or {})[b"tsh"])
    except (KeyError, ValueError) as error:
        raise Damaged(path, "it lacks the settings that bench.save writes") from error
    check_version(path, header.get("version"), BENCHMARK_VERSION)
    check_version(f"The insertion of {path}", header["insertion"], INSERTION_VERSION)
    return header, rows


def open_saved(
    path: Path, header: dict[str, Any], rows: pa.Table, cohort: Cohort | None, tasks: Iterable[Task | str]
) -> Benchmark:
    settings, infeasible = header["settings"], infeasible_table(header["infeasible"])
    name, wanted = header["cohort"]["name"], header["cohort"]["hash"]
    cohort = cohort or find_cohort(wanted)
    if cohort is None or cohort.hash != wanted:
        raise InputError(
            f"{path} needs the {name} cohort with hash {wanted}, "
            f"{f'not {cohort.hash}' if cohort else 'of which the cache has no whole copy'}. "
            f'Load the data that it was made from, and pass cohort=tsh.load_cohort("{name}", ...).'
        )
    own = [task for task in checked_tasks(tasks or TASKS) if task.name in settings["difficulty"].keys() - TASKS]
    if missing := settings["difficulty"].keys() - {*TASKS, *(task.name for task in own)}:
        raise InputError(f"{path} was generated with a task of your own, {min(missing)}. Pass it in tasks=[...].")
    return Benchmark(cohort._in_fold(settings.get("fold", 0)), settings, infeasible, rows, own)
