"""Stops a run at its start for what would stop it hours later."""

from itertools import product
from typing import Any

from tsh._errors import InputError
from tsh._imports import import_named
from tsh.models.chat.model import ChatModel
from tsh.models.chat.rationales import check_key, unanswered
from tsh.models.language.config import ModelConfig
from tsh.models.language.examples import training_rows
from tsh.run.asking import load_function
from tsh.run.launch import Launcher
from tsh.run.notebooks import trained_by
from tsh.run.runs import Run
from tsh.run.settings import Settings
from tsh.run.stamps import stamp_path


def check_start(run: Run, notebooks: list[str]) -> None:
    own = run.own_models
    for function in (model for model in own.values() if isinstance(model, str)):
        load_function(function)
    # Before the data is loaded, which may take an hour. The others are checked once they prove out of date.
    if never_run := [name for name in notebooks if not stamp_path(run, name).exists()]:
        Launcher(run.settings).check_run(never_run, trains=not run.from_run)
    configs: dict[str, Any] = {name: config for nb in notebooks for name, config in trained_by(run, nb).items()}
    if {"12_your_model", "13_authors_files" if run.files else ""} & {*notebooks}:
        configs |= {name: config for name, config in own.items() if isinstance(config, ModelConfig)}
        for chat in (model for model in own.values() if isinstance(model, ChatModel)):
            _ = chat.loaded  # finds a missing key or provider, and sends nothing
    for name, config in configs.items():
        if run.from_run:
            run.fit(name, config)
        elif not (run.build / "models" / name / "settings.json").exists():
            if not config.architecture.startswith("tsh."):
                import_named(config.architecture)
            asks = run.settings.rationales == "endpoint" and not run.files
            if asks and unanswered(run.bench, list(training_rows(run.bench, config).id[:1]), run.settings.endpoint):
                check_key()
    if run.from_run:
        for name in _also_borrowed(run.settings, notebooks):
            if not (run.root / "build" / run.from_run / "models" / name / "settings.json").exists():
                raise InputError(f"FROM={run.from_run} has no {name}. Train it there, or set this run to leave it out.")


def _also_borrowed(settings: Settings, notebooks: list[str]) -> list[str]:
    names = [*map(settings.segmenter_name, settings.segment)] if {"09_segmenter", "10_audit"} & {*notebooks} else []
    if "08_classification" in notebooks:
        for model, seconds in product(settings.classification.models, settings.classification.contexts):
            names += [f"classify-{model}-{seconds:g}s"] if seconds <= settings.classifier(model).longest else []
        names += [f"sweep-{kind}-{n}" for kind in ("retrieve", "classify") for n in settings.sweep.latents]
    return names
