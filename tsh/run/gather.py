"""Collects the rows that notebooks have saved, the committed ones included."""

from dataclasses import replace

import pandas as pd

from tsh._errors import InputError
from tsh.run.asking import BASELINES
from tsh.run.results import Results, inputs_of
from tsh.run.runs import COMMITTED, Run, open_run
from tsh.run.settings import TRAINED, default_name, load_settings

_FIRST = [
    *BASELINES,
    *(f"{name}{end}" for name in (*TRAINED, "segmenter") for end in ("", "-shuffled")),
    "segmenter-lm",
]
_MINUTES = {"smoke": "5 minutes", "quick": "25 minutes", "laptop": "hours", "full": "days"}


def with_results(run: Run) -> Run:
    """The run itself if it has scored a model; else the committed run, unless the settings ask for something else."""
    if (
        inputs_of(run.root / "figures" / run.name).get("settings") not in (None, run.settings_digest)
        and not run.by_make
    ):
        raise InputError(
            f"The results of the run {run.name} are from other settings. Give the parameters that made them."
        )
    if run.from_run and not run.by_make:  # this trains nothing
        from tsh.run.execute import GATHERER, ON_FILES, execute_stale, needed

        execute_stale(run, needed(run, ON_FILES[-1] if run.files else GATHERER)[:-1])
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
    tables = [table for table in map(sources.read, sources.names(kind)) if len(table)]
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
