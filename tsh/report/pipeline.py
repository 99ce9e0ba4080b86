"""Runs the notebooks that are out of date, then sets the PDF."""

import os
import platform
import re
import subprocess
import sys
import time
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
import typst
from filelock import FileLock
from nbconvert import HTMLExporter

from tsh._files import atomic, digest, read_json, write_json, write_text
from tsh.report.checkpoints import NOTEBOOK_OF, check_ready, checkpoint_folder
from tsh.report.classification import curriculum
from tsh.report.scaling import sweep_jobs
from tsh.report.segmenting import check_borrowed_segmenters
from tsh.report.settings import READERS, TRAINED, Settings
from tsh.report.study import BENCHMARK_SETTINGS, ROOT, Study, source_digest

COMMITTED_RUN = "laptop"
RUN_VERSION = 1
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
}
# The checkpoints, by the start of their names, that a notebook reads beside those of `settings.train`.
_ALSO_READS = {
    "08_classification": ("classify",),
    "09_segmenter": ("segmenter", "oracle-untagged"),
    "10_audit": ("segmenter",),
    "11_scaling": ("classify", "segmenter"),
}
_PACKAGES = ("tsh", "numpy", "pandas", "pyarrow", "scikit-learn", "torch", "transformers", "accelerate", "peft")


def make(study: Study, parameters: dict[str, Any], target: str) -> None:
    """`target` is `paper` or a notebook, which may need those that train its models."""
    unused = {NOTEBOOK_OF[name.partition("-")[0]] for name in TRAINED}
    unused = {notebook for notebook in unused if not _models_of(study, notebook)}
    unused |= set() if study.settings.segment else {"09_segmenter"}
    needs = {
        "paper": list(NOTEBOOKS),
        "09_segmenter": ["07_oracle", target],
        "11_scaling": sorted([*NOTEBOOK_OF.values(), "09_segmenter"]),
    }
    names = needs.get(target, [target])
    names = [name for name in names if name == target or name not in unused]
    _check_start(study, names)
    study.build.mkdir(parents=True, exist_ok=True)
    with FileLock(study.build / "lock"):
        stale = False
        for name in names:
            if not _is_current(study, name, _notebook_key(study, name)):
                stale = True
                _run_notebook(study, name, parameters)
        if target == "paper":
            stale |= _set_pdf(study, names)
    result = _pdf_path(study) if target == "paper" else study.build / "notebooks" / f"{target}.ipynb"
    print(f"{result.relative_to(study.root)} is {'ready' if stale else 'up to date'}.")


def read_source(name: str) -> Any:
    notebook = jupytext.read(ROOT / "notebooks" / f"{name}.py")
    notebook.metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"  # random ids would make every rerun a change
    return notebook


def _check_start(study: Study, notebooks: list[str]) -> None:
    models = {name: study.settings.model(name) for notebook in notebooks for name in _models_of(study, notebook)}
    if not study.from_run:
        trained = {path.parent.name for path in _checkpoints(study)}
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


def _checkpoints(study: Study) -> list[Path]:
    """The settings of each, but for those set aside under a key."""
    paths = sorted(checkpoint_folder(study, "").glob("*/settings.json"))
    return [path for path in paths if not re.search(r"\.[0-9a-f]{16}$", path.parent.name)]


def _notebook_key(study: Study, name: str) -> str:
    models = study.settings.train if name == "11_scaling" else _models_of(study, name)
    checkpoints = [checkpoint_folder(study, model) / "settings.json" for model in models]
    checkpoints += [path for path in _checkpoints(study) if path.parent.name.startswith(_ALSO_READS.get(name, ()))]
    files = [ROOT / "notebooks" / f"{name}.py", *sorted((ROOT / "paper" / "published").iterdir()), *checkpoints]
    return digest(
        study.settings.model_dump(include=set(NOTEBOOKS[name])),
        study.cohort.hash,
        study.from_run,
        source_digest("**/*.py"),
        [path.read_bytes() for path in files if path.exists()],
    )


def _is_current(study: Study, name: str, key: str) -> bool:
    path = study.build / "stamps" / f"{name}.json"
    stamp = read_json(path) if path.exists() else {}
    return stamp.get("key") == key and all((study.root / file).exists() for file in stamp["files"])


def _run_notebook(study: Study, name: str, parameters: dict[str, Any]) -> None:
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
        extra_arguments=["--log-level=ERROR"],
    )
    _tidy(notebook)
    page = study.build / "html" / f"{name}.html"
    write_text(page, HTMLExporter().from_notebook_node(notebook, {"metadata": {"name": name}})[0])
    write_text(executed, nbformat.writes(notebook) + "\n")
    unfinished.unlink()
    if study.name == COMMITTED_RUN:
        # Without the injected cell, which holds a local path, its cells equal the source's.
        notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", ())]
        write_text(ROOT / "notebooks" / f"{name}.ipynb", nbformat.writes(notebook) + "\n")
    written = [path for path, modified in _modified(study.figures).items() if before.get(path) != modified]
    files = [str(path.relative_to(study.root)) for path in (*written, executed, page)]
    write_json(stamp, {"key": _notebook_key(study, name), "files": files, "seconds": round(time.monotonic() - started)})


def _modified(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in sorted(folder.glob("*"))}


def _tidy(notebook: Any) -> None:
    """Drop timings and paths, and the progress that has gone to the terminal."""
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]


def _pdf_path(study: Study) -> Path:
    return study.root / "paper" / f"{study.name}.pdf"


def _set_pdf(study: Study, notebooks: list[str]) -> bool:
    stamps = {name: read_json(study.build / "stamps" / f"{name}.json") for name in notebooks}
    source, record = ROOT / "paper" / "main.typ", study.figures / "run.json"
    key = digest(stamps, source.read_bytes())
    if _is_current(study, "paper", key):
        return False
    write_json(record, _run_record(study, stamps))
    with atomic(_pdf_path(study)) as temporary:
        inputs = {"run": study.name}
        temporary.write_bytes(
            typst.compile(source, root=ROOT, sys_inputs=inputs, ignore_system_fonts=True, timestamp=0)
        )
    files = [str(path.relative_to(study.root)) for path in (record, _pdf_path(study))]
    write_json(study.build / "stamps" / "paper.json", {"key": key, "files": files})
    return True


def _run_record(study: Study, stamps: dict[str, Any]) -> dict[str, Any]:
    import torch

    cohort = study.cohort
    return {
        "version": RUN_VERSION,
        "run": study.name,
        "profile": study.profile,
        "from_run": study.from_run,
        "seed": study.settings.seed,
        "dataset": {
            "name": cohort.name,
            "label": study.data_label,
            "hash": cohort.hash,
            "hours": round(len(cohort.signal) / cohort.rate / 3600, 1),
            "participants": {split: len(people) for split, people in cohort.splits.items()},
        },
        "commit": _commit(),
        "packages": {"python": platform.python_version(), **{name: version(name) for name in _packages()}},
        "hardware": {
            "system": f"{platform.system()} {platform.machine()}",
            "cores": os.cpu_count(),
            "gpus": [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())],
        },
        "seconds": {name: stamp["seconds"] for name, stamp in stamps.items()},
        # A notebook that reuses a checkpoint is quick, so training is timed apart.
        "training_seconds": {
            path.parent.name: round(read_json(path)["history"][-1]["train_runtime"]) for path in _checkpoints(study)
        },
        "files": sorted(Path(f).name for s in stamps.values() for f in s["files"] if f.startswith("figures")),
        "settings": study.settings.model_dump(),
    }


def _packages() -> list[str]:
    return [*_PACKAGES, *packages_distributions()["xgboost"][:1]]


def _commit() -> str | None:
    if not (ROOT / ".git").exists():
        return None
    described = subprocess.run(["git", "rev-parse", "--short=12", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    edited = subprocess.run(["git", "diff", "--quiet", "HEAD", "--", "*.py", "*.yaml", "*.typ"], cwd=ROOT).returncode
    return described.stdout.strip() + "-edited" * bool(edited)
