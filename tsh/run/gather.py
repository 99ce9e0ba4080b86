"""Collects the rows that notebooks have saved, the committed ones included."""

import os
from dataclasses import replace

import pandas as pd

from tsh._errors import InputError
from tsh.run.asking import BASELINES
from tsh.run.notebooks import GATHERER, ON_FILES, needed
from tsh.run.results import Results, inputs_of
from tsh.run.runs import COMMITTED, Run, open_run
from tsh.run.settings import ANCHORED, TRAINED, default_name, load_settings
from tsh.run.stamps import files_of

_FIRST = [
    *BASELINES,
    *(f"{name}{end}" for name in (*TRAINED, *ANCHORED, "segmenter", "segmenter-lm") for end in ("", "-shuffled")),
]
_MINUTES = {"smoke": "3 minutes", "quick": "10 minutes", "laptop": "hours", "full": "days"}


def with_results(run: Run) -> Run:
    """The run itself if it has scored a model; else the committed run, unless the settings ask for something else."""
    if run.by_make:
        return run
    if inputs_of(run.root / "figures" / run.name).get("settings") not in (None, run.settings_digest):
        raise InputError(f"The results of {run.name} are from other settings. Give the parameters that made them.")
    if run.from_run:
        _execute_those_before(run)
    functions = {name: model for name, model in run.own_models.items() if isinstance(model, str)}
    baselines_alone = not (run.settings.train or run.settings.segment)
    if functions or baselines_alone:  # these need no training, and a function may have been edited
        run.save(run.baselines(), "baselines")
    for name, function in functions.items():
        run.save(run.score(name, function), name)
    if run.name == COMMITTED and (own := Results(run.results.folder).names("retrieval")):
        print(f"These are not the committed rows, but your own from build/{COMMITTED}/scratch: {', '.join(own)}.")
    if run.files or baselines_alone or {*run.results.names("retrieval")} - {"retrieval/baselines"}:
        return run
    committed = replace(open_run(COMMITTED), root=run.root)
    vars(committed)["results"] = Results(committed.build / "redrawn", fallback=run.root / "figures" / COMMITTED)
    if run.settings == load_settings(run.profile) and committed.has("retrieval/baselines"):
        print(f"The run {run.name} has scored no model yet, so these are the committed results of {COMMITTED}.")
        return committed
    raise InputError(
        f"The run {run.name} has scored no model yet. Run notebook 05, 06, 07, 09 or 12 with the same parameters; or "
        f"`make 11_scaling PROFILE={run.profile}` with the same variables, which takes {_MINUTES[run.profile]}."
    )


def _execute_those_before(run: Run) -> None:
    """They only score another run's checkpoints."""
    from tsh.run.execute import execute_stale

    os.environ["TSH_BY_MAKE"] = "1"
    try:
        execute_stale(run, needed(run, ON_FILES[-1] if run.files else GATHERER)[:-1])
    finally:
        del os.environ["TSH_BY_MAKE"]


def _sources(run: Run) -> Results:
    """Outside make, a run that only adds the user's models borrows our rows from the same run without them."""
    settings = run.settings.model_copy(update={"models": {}})
    plain = default_name(run.profile, settings, run.from_run, None, bool(run.files))
    if run.own_models and not run.by_make and run.data_of(plain) == run.data_of(run.name):
        return Results(run.results.folder, fallback=run.root / "figures" / plain)
    return run.results


def gather(run: Run, kind: str) -> pd.DataFrame:
    """All the tables saved under `kind/`, as one. Our models come first, in the paper's order."""
    sources = _sources(run)
    names = sources.names(kind)
    if run.by_make and run.name != COMMITTED and not run.files:  # rows saved from JupyterLab stay out of the paper
        made = {file for stamp in run.build.glob("stamps/*.json") for file in files_of(run, stamp.stem)}
        names = [name for name in names if not made or f"figures/{run.name}/{name}.csv" in made]
    tables = [table for table in map(sources.read, names) if len(table)]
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
