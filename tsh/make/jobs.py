"""Writes a job for each notebook of a target, and has make execute those that are newer than their stamps.

A job holds the notebook's parameters and a digest of all that it could read. It is written only when that changes.
Executing a notebook again is cheap, since the store decides what work is redone.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

from tsh._errors import Damaged, InputError
from tsh._files import atomic, digest, file_digest, make_folder, notices, read_json, write_json
from tsh.cache.identity import content_of, weights_of
from tsh.cache.sources import PACKAGE
from tsh.make.notebooks import GATHERER, ON_ECG, WITH_OWN_MODELS, models_of, needed, source_of
from tsh.make.start import check_start
from tsh.make.variables import given_run
from tsh.models import devices
from tsh.models.language.config import BUILTIN
from tsh.run import Run
from tsh.run.gather import without_own_models
from tsh.run.record import installed_versions
from tsh.run.results import inputs_of
from tsh.run.runs import COMMITTED

_NO_ECG = "The study of natural events needs ECG=path to MIT-BIH, from https://physionet.org/content/mitdb/1.0.0/."
_MOST_AT_ONCE, _BYTES_EACH = 4, 4e9
_SMALL_THREADS = 4  # more do not make a built-in model faster


def main(target: str) -> None:
    make(given_run(), target)


def make(run: Run, target: str) -> None:
    """`target` is `paper` or a notebook, which may need those whose results it shows."""
    names, usual = needed(run, target), without_own_models(run)
    committed = usual if usual and usual.name == COMMITTED else None
    if committed:  # our models need no training
        names = [name for name in names if name in (target, "12_your_model", GATHERER)]
    if ON_ECG in names and run.settings.natural.needs_ecg and not (run.ecg or run.studies_own_events):
        if target == ON_ECG:
            raise InputError(_NO_ECG)
        print(f"{_NO_ECG} This run leaves it out.", file=notices())
        names.remove(ON_ECG)
    check_start(run, names)
    make_folder(run.build)
    with FileLock(run.build / "lock"):
        if committed:
            _copy_results(committed, run)
        _write_jobs(run, names)
        at_once, threads = _share_of_cores(run, len(names))
        command = ["make", "-s", "-f", "notebooks/order.mk", f"RUN={run.name}", f"WANTED={' '.join(names)}"]
        command.append("paper" if target == "paper" else "pages")
        # Without the outer make's flags, which hold the user's variables as text that make would expand.
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
        environment |= {"TSH_PYTHON": sys.executable, "OMP_NUM_THREADS": str(threads)}
        outdated = subprocess.run([*command, "--question"], cwd=run.root, env=environment).returncode
        if outdated and subprocess.run([*command, f"-j{at_once}"], cwd=run.root, env=environment).returncode:
            sys.exit(1)
    result = f"paper/{run.name}.pdf" if target == "paper" else f"build/{run.name}/notebooks/{target}.ipynb"
    print(f"{result} is {'ready' if outdated else 'up to date'}.")


def _copy_results(committed: Path, run: Run) -> None:
    """Once, and again if the committed results have changed."""
    run.results.inputs.update(data=run.cohort.hash, copied=file_digest(committed / "run.json"))
    if not run.results.inputs.items() <= inputs_of(run.results.folder).items():
        run.results.claim()
        shutil.copytree(
            committed, run.results.folder, ignore=shutil.ignore_patterns(".*", "*.lock"), dirs_exist_ok=True
        )


def _write_jobs(run: Run, names: list[str]) -> None:
    code = [*sorted(PACKAGE.rglob("*.py")), *sorted(run.root.glob("paper/published/*"))]
    shared = [run.settings_digest, [*map(file_digest, code)], installed_versions()]
    keys = {name: digest(shared, _inputs_of(run, name)) for name in names}
    run.results.claim()  # which may move the results of other settings or data aside
    for name, key in keys.items():
        path, job = run.build / "jobs" / f"{name}.json", {"key": key, "parameters": _parameters(run, name)}
        # Only the store can tell whether the user's code would give the same again.
        runs_own_code = run.settings.own_tasks or (run.own_models and name in WITH_OWN_MODELS)
        if runs_own_code or not _is_current(run, name, job):
            write_json(path, job)


def _inputs_of(run: Run, name: str) -> list[Any]:
    inputs: list[Any] = [file_digest(source_of(run.root, name))]
    if name == GATHERER:  # it needs no data
        return inputs
    inputs += [run.cohort.hash, run.files and run.bench.fingerprint(run.bench.table.id)]
    inputs += [content_of(run.ecg)] if run.ecg and name == ON_ECG else []
    inputs += [*map(file_digest, sorted(run.root.glob(f"build/{run.from_run}/models/*/settings.json")))]
    pretrained = {name for config in models_of(run, name).values() for name in (config.backbone, config.training.init)}
    return inputs + sorted(weights_of(name) for name in pretrained if name and name != BUILTIN)


def _parameters(run: Run, name: str) -> dict[str, Any]:
    parameters = {key: value for key, value in run.parameters.items() if key != "ecg" or name == ON_ECG}
    if source := parameters.get("settings"):  # the notebooks get a copy, which an edit in mid-run cannot reach
        with atomic(run.build / "jobs" / "settings.yaml") as temporary:
            shutil.copyfile(source, temporary)
        parameters["settings"] = str(run.build / "jobs" / "settings.yaml")
    return parameters


def _is_current(run: Run, name: str, job: dict[str, Any]) -> bool:
    """Whether this is still its job, and the files that it wrote are as it left them."""
    try:
        same = read_json(run.build / "jobs" / f"{name}.json") == job
        files = read_json(run.build / "stamps" / f"{name}.json")["files"]
        return same and all(file_digest(Path(run.root, file)) == found for file, found in files.items())
    except (FileNotFoundError, Damaged):
        return False


def _share_of_cores(run: Run, notebooks: int) -> tuple[int, int]:
    """Notebooks at once, and the threads of each. Only small models on a CPU, with no endpoint to crowd, share."""
    settings, cores = run.settings, devices.cores()
    configs = settings.flamingo, settings.itformer, settings.oracle, *run.own_models.values()
    small = all(getattr(config, "backbone", BUILTIN) == BUILTIN for config in configs)
    alone = (settings.processes or 1) == 1 and not settings.torchrun and settings.rationales == "template"
    if not (small and alone) or devices.gpu_count():
        return 1, cores
    at_once = max(1, min(notebooks, cores, _MOST_AT_ONCE, int(psutil.virtual_memory().available / _BYTES_EACH)))
    return at_once, min(cores // at_once, _SMALL_THREADS)
