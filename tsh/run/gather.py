"""Collects the rows that notebooks have saved, the committed ones included."""

from dataclasses import replace

import pandas as pd

from tsh._errors import InputError
from tsh.run.asking import BASELINES
from tsh.run.runs import COMMITTED, Run, open_run
from tsh.run.settings import TRAINED, load_settings

_FIRST = [
    *BASELINES,
    *(f"{name}{end}" for name in (*TRAINED, "segmenter") for end in ("", "-shuffled")),
    "segmenter-lm",
]
_MINUTES = {"smoke": "5 minutes", "quick": "25 minutes", "laptop": "hours", "full": "days"}


def with_results(run: Run) -> Run:
    """The run itself if it has scored a model; else the committed run, unless the settings ask for something else."""
    if run.from_run and not run.by_make:  # this trains nothing
        from tsh.run.execute import GATHERER, ON_FILES, execute_stale, needed

        names = needed(run, ON_FILES[-1] if run.files else GATHERER)[:-1]
        given = {name: str(path) for name, path in (("data", run.data), ("benchmark", run.files)) if path}
        execute_stale(replace(run, parameters=run.parameters | given), names)
    if run.by_make or run.files or {*run.results.names("retrieval")} - {"retrieval/baselines"}:
        return run
    if run.settings == load_settings(run.profile) and not run.model:
        committed = replace(open_run(COMMITTED), root=run.root)
        if committed.has("retrieval/baselines"):
            print(f"The run {run.name} has scored no model yet, so these are the committed results of {COMMITTED}.")
            return committed
    raise InputError(
        f"The run {run.name} has scored no model yet. Run notebook 05, 06, 07, 09 or 12 with the same parameters; or "
        f"`make 11_scaling PROFILE={run.profile}` with the same variables, which takes {_MINUTES[run.profile]}."
    )


def gather(run: Run, kind: str) -> pd.DataFrame:
    """All the tables saved under `kind/`, as one. Our models come first, in the paper's order."""
    tables = [table for table in map(run.read, run.results.names(kind)) if len(table)]
    if not tables:
        return pd.DataFrame()
    rows = pd.concat(tables, ignore_index=True)
    if "model" not in rows:
        return rows
    rows = rows.drop_duplicates(
        rows.columns.intersection(["model", "preset", "task", "context_seconds", "axis", "fifth"])
    )
    rank = {name: index for index, name in enumerate(dict.fromkeys([*_FIRST, *rows.model]))}
    return rows.sort_values("model", key=lambda names: names.map(rank), kind="stable", ignore_index=True)
