"""Collects the rows that notebooks have saved, the committed ones included."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from tsh._errors import InputError
from tsh._files import read_json
from tsh.models.language.config import ModelConfig
from tsh.run.asking import BASELINES
from tsh.run.parameters import open_run
from tsh.run.results import Results, data_of, inputs_of
from tsh.run.runs import COMMITTED, Run
from tsh.run.settings import ANCHORED, ORACLES, TRAINED, default_name, load_settings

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
    _score_what_needs_no_training(run)
    if run.name == COMMITTED and (own := Results(run.results.folder).names("retrieval")):
        print(f"These are not the committed rows, but your own from build/{COMMITTED}/scratch: {', '.join(own)}.")
    has_model = {*gather(run, "retrieval").get("model", ())} - {*BASELINES}
    if has_model or run.files or not (run.settings.train or run.settings.segment):
        return run
    committed = replace(open_run(COMMITTED), root=run.root)
    if run.settings == load_settings(run.profile) and committed.has("retrieval/baselines"):
        print(f"The run {run.name} has scored no model yet, so these are the results of {COMMITTED}.")
        return with_results(committed)
    raise InputError(
        f"The run {run.name} has scored no model yet. Run notebook 05, 06, 07, 09 or 12 with the same parameters; or "
        f"`make 11_scaling PROFILE={run.profile}` with the same variables, which takes {_MINUTES[run.profile]}."
    )


def _score_what_needs_no_training(run: Run) -> None:
    """The user's functions, which may have been edited, and the checkpoints that the run borrows."""
    settings = run.settings
    models: dict[str, Any] = {name: model for name, model in run.own_models.items() if isinstance(model, str)}
    if run.from_run:
        configs = {name: settings.model(name) for name in settings.train} | settings.anchored_models()
        configs |= {name: model for name, model in run.own_models.items() if isinstance(model, ModelConfig)}
        models |= {name: run.fit(name, config) for name, config in configs.items() if run.can_fit(name)}
        if settings.preset in settings.segment and not run.files:
            models["segmenter"] = run.fit(settings.segmenter_name(settings.preset), settings.segmenter)
    if models or not (settings.train or settings.segment):
        run.save(run.baselines(), "baselines")
    for name, model in models.items():
        run.save(run.score(name, model, control=name not in ORACLES), name)


def without_own_models(run: Run) -> Path | None:
    """If the run only adds the user's models to one that has results on the same data: that one's folder."""
    settings = run.settings.model_copy(update={"models": {}})
    usual = run.root / "figures" / default_name(run.profile, settings, run.from_run, None, bool(run.files))
    if not (run.own_models and (data := data_of(usual))) or usual == run.results.folder:
        return None
    return usual if data == run.cohort.hash else None


def sources_of(run: Run) -> Results:
    """Outside make, our rows are borrowed. make trains our models, unless it can copy the committed results."""
    usual = None if run.by_make else without_own_models(run)
    return Results(run.results.folder, fallback=usual) if usual else run.results


def gather(run: Run, kind: str) -> pd.DataFrame:
    """All the tables saved under `kind/`, as one. Our models come first, in the paper's order."""
    sources = sources_of(run)
    names = sources.names(kind)
    if run.by_make and run.name != COMMITTED and not run.files:  # rows saved from JupyterLab stay out of the paper
        made = {file for stamp in run.build.glob("stamps/*.json") for file in read_json(stamp)["files"]}
        copied = Results(run.root / "figures" / COMMITTED).names(kind) if "copied" in inputs_of(sources.folder) else []
        names = [name for name in names if not made or name in copied or f"figures/{run.name}/{name}.csv" in made]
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
