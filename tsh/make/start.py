"""Stops a run at its start for what would stop it hours later."""

import subprocess
import sys

from tsh._errors import InputError
from tsh._imports import import_named
from tsh.make.notebooks import WITH_OWN_MODELS, models_of, source_of
from tsh.models.chat.model import ChatModel
from tsh.models.chat.rationales import check_key, unanswered
from tsh.models.language.examples import training_rows
from tsh.run import Run
from tsh.run.asking import load_function
from tsh.run.launch import check_machine

_WITH_XGBOOST = {"02_insertion", "08_classification"}


def check_start(run: Run, notebooks: list[str]) -> None:
    """Of the notebooks that have never run. The machine comes before the data, which may take an hour to load."""
    for function in (model for model in run.own_models.values() if isinstance(model, str)):
        load_function(function)
    notebooks = [name for name in notebooks if not (run.build / "stamps" / f"{name}.json").exists()]
    if sys.platform == "darwin" and _WITH_XGBOOST & {*notebooks}:  # elsewhere its wheel brings all it needs
        _check_xgboost()
    for chat in run.own_models.values() if {*WITH_OWN_MODELS} & {*notebooks} else ():
        if isinstance(chat, ChatModel):
            _ = chat.loaded  # finds a missing key or provider, and sends nothing
    if not run.from_run and any("run.fit(" in source_of(run.root, name).read_text("utf-8") for name in notebooks):
        check_machine(run.settings, run.settings.segmenter)  # which needs no more than any model does
    configs = {name: config for notebook in notebooks for name, config in models_of(run, notebook).items()}
    for config in () if run.from_run else configs.values():
        check_machine(run.settings, config)
        import_named(config.architecture)
    asks = run.settings.rationales == "endpoint" and not run.files
    for name, config in configs.items():
        if run.from_run:
            run.fit(name, config)
        elif asks and unanswered(run.bench, list(training_rows(run.bench, config).id[:1]), run.settings.endpoint):
            check_key()


def _check_xgboost() -> None:
    """In another process, as xgboost and torch do not mix on macOS."""
    done = subprocess.run([sys.executable, "-c", "import xgboost"], capture_output=True, text=True)
    if done.returncode:
        causes = [line for line in done.stderr.splitlines() if "Error" in line] or [f"code {done.returncode}"]
        raise InputError(f"xgboost does not load ({causes[-1].strip()[:300]}). Run `brew install libomp`.")
