"""From a notebook's parameters, or make's variables, to the run that they describe."""

import ast
import os
import sys
import warnings
from pathlib import Path
from typing import Any

from tsh._errors import InputError, check_name
from tsh._files import project_root
from tsh._imports import forget_edited_modules
from tsh.data.cohort import Cohort
from tsh.run.launch import tune_process
from tsh.run.runs import Run, checked_name
from tsh.run.settings import PROFILES, default_name, load_settings

PARAMETERS = ("profile", "dataset", "data", "contexts", "settings", "from_run", "run", "preset", "model")
EXTRA_PARAMETERS = ("benchmark", "ecg")  # only some notebooks have these


def open_run(
    profile: str = "quick",
    dataset: str | None = None,
    data: str | Path | Cohort | None = None,
    contexts: Any = None,
    settings: Any = None,
    from_run: str | None = None,
    run: Any = None,
    preset: str | None = None,
    model: str | None = None,
    benchmark: str | Path | None = None,
    ecg: str | Path | None = None,
) -> Run:
    run = run.parameters.get("run") if isinstance(run, Run) else run  # a cell that is run twice passes its own result
    if isinstance(data, Cohort):
        dataset, data = "saved", data._folder
    data, benchmark, ecg = _found(data), _found(benchmark), _found(ecg)
    settings = _found(settings) if isinstance(settings, str | Path) else settings
    given = profile, dataset, data, contexts, settings, from_run, run, preset, model, benchmark, ecg
    parameters = {
        name: value for name, value in zip(PARAMETERS + EXTRA_PARAMETERS, given, strict=True) if value is not None
    }
    _check_injected_parameters((*PARAMETERS, *parameters))
    tune_process()
    forget_edited_modules()  # so that Run All imports the user's files as they are now
    warnings.filterwarnings("ignore", "IProgress not found")  # our progress bars are text
    chosen = load_settings(profile, dataset, contexts, settings, preset)
    from_run = None if from_run is None else checked_name(from_run, "run")
    if benchmark and (dataset or data or preset):
        raise InputError("BENCHMARK brings its own samples. Leave out DATASET, DATA and PRESET.")
    if model and not isinstance(model, str):
        raise InputError("The parameter model is a text, like my_module:answer. Give a function itself to run.score.")
    own_name = default_name(profile, chosen, from_run, model or None, bool(benchmark))
    name = own_name if run is None else checked_name(run, "run")
    if (name.lower() in PROFILES and name != own_name) or name == from_run:
        raise InputError(f"These settings would overwrite the run {name}. Choose another RUN, or leave it out.")
    data, benchmark, ecg = (Path(place) if place else None for place in (data, benchmark, ecg))
    by_make = bool(os.environ.get("TSH_BY_MAKE"))
    return Run(
        name, profile, chosen, project_root(), data, from_run, model or None, benchmark, parameters, by_make, ecg
    )


def _found(place: str | Path | None) -> str | None:
    """A kernel runs in its notebook's folder, and make in the project's. A path may start from either."""
    if not place:
        return None
    path = Path(place).expanduser()
    return str((path if path.exists() or not (project_root() / path).exists() else project_root() / path).resolve())


def _check_injected_parameters(known: tuple[str, ...]) -> None:
    """Papermill only warns of a misspelt parameter, and goes on with the default."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not shell:
        return
    for cell in shell.user_ns["In"]:
        if cell.startswith("# Parameters\n"):
            for node in ast.walk(ast.parse(cell)):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    check_name(
                        "parameter", node.id, known if shell.user_ns.get(node.id) else PARAMETERS + EXTRA_PARAMETERS
                    )
