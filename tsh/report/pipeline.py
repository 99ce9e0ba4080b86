"""Runs the notebooks that are out of date, then sets the PDF."""

import shutil
import sys
import time
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
from filelock import FileLock

from tsh._errors import check_name
from tsh._files import digest, read_json, write_json, write_text
from tsh.report.checkpoints import NOTEBOOK_OF, check_ready, checkpoint_folder, stored_checkpoints
from tsh.report.classification import curriculum
from tsh.report.own_model import load_own
from tsh.report.pages import write_pages
from tsh.report.pdf import pdf_path, set_pdf
from tsh.report.scaling import sweep_jobs
from tsh.report.segmenting import check_borrowed_segmenters
from tsh.report.settings import READERS, Settings
from tsh.report.study import BENCHMARK_SETTINGS, ROOT, Study, source_digest

COMMITTED_RUN = "laptop"
_RATIONALES = (*BENCHMARK_SETTINGS, "rationales", "endpoint")
_SEGMENTER = ("segment", "segmenter")
# The settings that each notebook depends on, beside the data.
NOTEBOOKS = {
    "01_data": ("contexts",),
    "02_insertion": ("seed", "insertion"),
    "03_tasks": BENCHMARK_SETTINGS,
    "04_rationales": (*_RATIONALES, "train"),
    "05_flamingo": (*_RATIONALES, "flamingo"),
    "06_itformer": (*_RATIONALES, "itformer"),
    "07_oracle": (*_RATIONALES, "oracle", "train"),
    "08_classification": ("seed", "classification", *READERS),
    "09_segmenter": (*_RATIONALES, *_SEGMENTER, "oracle", "train"),
    "10_audit": (*BENCHMARK_SETTINGS, *_SEGMENTER, "audit_samples"),
    "11_scaling": tuple(Settings.model_fields),
    "12_your_model": BENCHMARK_SETTINGS,
    "13_authors_files": (*_RATIONALES, "train"),
}
# The checkpoints, by the start of their names, that a notebook reads beside those of `settings.train`.
_ALSO_READS = {
    "08_classification": ("classify",),
    "09_segmenter": ("segmenter", "oracle-untagged"),
    "10_audit": ("segmenter",),
    "11_scaling": ("classify", "segmenter"),
}
_SCORE_OWN = ("08_classification", "11_scaling", "13_authors_files")
_TRAINING = ("05_flamingo", "06_itformer", "07_oracle")
ON_FILES = (*_TRAINING, "13_authors_files")  # the others need recordings, which benchmark files do not hold


def make(study: Study, parameters: dict[str, Any], target: str) -> None:
    """`target` is `paper` or a notebook, which may need those that train its models."""
    names = _needed(study, target)
    _check_start(study, names)
    _reuse_without_model(study)
    study.build.mkdir(parents=True, exist_ok=True)
    with FileLock(study.build / "lock"):
        stale = False
        for name in names:
            inputs = _inputs_key(study, name)  # taken first, so that an edit during the run outdates it
            if not _is_current(study, name, _notebook_key(study, name, inputs)):
                stale = True
                (study.build / "html" / "index.html").unlink(missing_ok=True)
                _run_notebook(study, name, parameters, inputs)
        if not all((study.build / "html" / f"{name}.html").exists() for name in ("index", *names)):
            write_pages(study.build, repr(study))
        if target == "paper":
            stale |= _set_pdf(study, names)
    result = pdf_path(study) if target == "paper" else study.build / "notebooks" / f"{target}.ipynb"
    print(f"{result.relative_to(study.root)} is {'ready' if stale else 'up to date'}.")


def _needed(study: Study, target: str) -> list[str]:
    unused = {notebook for notebook in _TRAINING if not _models_of(study, notebook)}
    unused |= set() if study.settings.segment else {"09_segmenter"}
    needs = {
        "paper": list(NOTEBOOKS),
        "09_segmenter": ["07_oracle", target],
        "11_scaling": [*_TRAINING, "08_classification", "09_segmenter", target],
    }
    if study.benchmark:
        check_name("target for BENCHMARK", target, ("paper", *ON_FILES))
        needs = dict.fromkeys(("paper", ON_FILES[-1]), list(ON_FILES))
    return [name for name in needs.get(target, [target]) if name == target or name not in unused]


def read_source(name: str) -> Any:
    notebook = jupytext.read(ROOT / "notebooks" / f"{name}.py")
    notebook.metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"  # random ids would make every rerun a change
    return notebook


def _check_start(study: Study, notebooks: list[str]) -> None:
    if study.model:
        load_own(study)
    models = {name: study.settings.model(name) for notebook in notebooks for name in _models_of(study, notebook)}
    if not study.from_run:
        trained = {path.parent.name for path in stored_checkpoints(study)}
        return check_ready(study, {name: config for name, config in models.items() if name not in trained})
    check_ready(study, models)
    if {"09_segmenter", "10_audit"} & {*notebooks}:
        check_borrowed_segmenters(study)
    chains = [
        curriculum(study, name) for name in study.settings.classification.models if "08_classification" in notebooks
    ]
    chains += map(list, sweep_jobs(study) if "11_scaling" in notebooks else [])
    return check_ready(study, {job.name: job.config for chain in chains for job in chain})


def _models_of(study: Study, notebook: str) -> list[str]:
    return [name for name in study.settings.train if NOTEBOOK_OF[name.partition("-")[0]] == notebook]


def _reuse_without_model(study: Study) -> None:
    """Adding a model to a finished run changes none of ours, so a new run starts from a copy of its work."""
    if study.model and not study.build.exists():
        for folder in "models", "predictions", "cost":
            if (source := study.build.with_name(study.plain_name) / folder).exists():
                shutil.copytree(source, study.build / folder)


def _inputs_key(study: Study, name: str) -> str:
    files = [ROOT / "notebooks" / f"{name}.py", *sorted((ROOT / "paper" / "published").iterdir())]
    return digest(
        study.settings.model_dump(include=set(NOTEBOOKS[name])),
        study.cohort.hash,
        study.from_run,
        study.model and name in _SCORE_OWN and load_own(study)[1],
        source_digest("**/*.py"),
        [path.read_bytes() for path in files],
    )


def _notebook_key(study: Study, name: str, inputs: str) -> str:
    """Adds the checkpoints that the notebook reads, which it may itself have trained."""
    models = study.settings.train if name in ("11_scaling", "13_authors_files") else _models_of(study, name)
    checkpoints = [checkpoint_folder(study, model) / "settings.json" for model in models]
    checkpoints += [
        path for path in stored_checkpoints(study) if path.parent.name.startswith(_ALSO_READS.get(name, ()))
    ]
    return digest(inputs, [path.read_bytes() for path in checkpoints if path.exists()])


def _is_current(study: Study, name: str, key: str) -> bool:
    path = study.build / "stamps" / f"{name}.json"
    stamp = read_json(path) if path.exists() else {}
    return stamp.get("key") == key and all((study.root / file).exists() for file in stamp["files"])


def _run_notebook(study: Study, name: str, parameters: dict[str, Any], inputs: str) -> None:
    print(f"Running {name} for {study.name}", file=sys.stderr, flush=True)
    stamp = study.build / "stamps" / f"{name}.json"
    stamp.unlink(missing_ok=True)
    before, started = _modified(study.figures), time.monotonic()
    executed, unfinished = (study.build / "notebooks" / f"{name}{end}.ipynb" for end in ("", ".unfinished"))
    write_text(unfinished, nbformat.writes(read_source(name)))
    notebook = papermill.execute_notebook(
        unfinished,
        unfinished,
        parameters,
        cwd=ROOT,
        progress_bar=False,
        stderr_file=sys.stderr,
        extra_arguments=["--log-level=CRITICAL"],
    )
    _tidy(notebook)
    write_text(executed, nbformat.writes(notebook) + "\n")
    unfinished.unlink()
    if study.name == COMMITTED_RUN:
        # Without the injected cell, which holds a local path, its cells equal the source's.
        notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", ())]
        write_text(ROOT / "notebooks" / f"{name}.ipynb", nbformat.writes(notebook) + "\n")
    written = [path for path, modified in _modified(study.figures).items() if before.get(path) != modified]
    files = [str(path.relative_to(study.root)) for path in (*written, executed)]
    seconds = round(time.monotonic() - started)
    write_json(stamp, {"key": _notebook_key(study, name, inputs), "files": files, "seconds": seconds})


def _modified(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in sorted(folder.glob("*"))}


def _tidy(notebook: Any) -> None:
    """Drop timings and paths, and the progress that has gone to the terminal."""
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]


def _set_pdf(study: Study, notebooks: list[str]) -> bool:
    stamps = {name: read_json(study.build / "stamps" / f"{name}.json") for name in notebooks}
    key = digest(stamps, [source.read_bytes() for source in sorted(ROOT.glob("paper/*.typ"))])
    if _is_current(study, "paper", key):
        return False
    files = [str(path.relative_to(study.root)) for path in set_pdf(study, stamps)]
    write_json(study.build / "stamps" / "paper.json", {"key": key, "files": files})
    return True
