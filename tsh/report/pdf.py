"""Sets a run's PDF, from its result files and the record of how it was made."""

import os
import platform
import subprocess
from importlib.metadata import distributions, packages_distributions, version
from pathlib import Path
from typing import Any

import typst

from tsh._files import atomic, read_json, write_json, write_text
from tsh.report.checkpoints import stored_checkpoints
from tsh.report.study import ROOT, Study

RUN_VERSION = 1
_PACKAGES = ("tsh", "numpy", "pandas", "pyarrow", "scikit-learn", "torch", "transformers", "accelerate", "peft")


def pdf_path(study: Study) -> Path:
    return study.root / "paper" / f"{study.name}.pdf"


def set_pdf(study: Study, stamps: dict[str, Any]) -> list[Path]:
    """Returns the files written."""
    record, lock = study.figures / "run.json", study.figures / "requirements.lock"
    write_json(record, _run_record(study, stamps))
    pins = {f"{package.name.lower()}=={package.version}\n" for package in distributions() if package.name != "tsh"}
    write_text(lock, "".join(sorted(pins)))
    source = ROOT / "paper" / ("files.typ" if study.benchmark else "main.typ")
    with atomic(pdf_path(study)) as temporary:
        inputs = {"run": study.name}
        temporary.write_bytes(
            typst.compile(source, root=ROOT, sys_inputs=inputs, ignore_system_fonts=True, timestamp=0)
        )
    return [record, lock, pdf_path(study)]


def _run_record(study: Study, stamps: dict[str, Any]) -> dict[str, Any]:
    import torch

    cohort, packages = study.cohort, [*_PACKAGES, *packages_distributions()["xgboost"][:1]]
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
        "packages": {"python": platform.python_version(), **{name: version(name) for name in packages}},
        "hardware": {
            "system": f"{platform.system()} {platform.machine()}",
            "cores": os.cpu_count(),
            "gpus": [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())],
        },
        "seconds": {name: stamp["seconds"] for name, stamp in stamps.items()},
        # A notebook that reuses a checkpoint is quick, so training is timed apart.
        "training_seconds": {
            path.parent.name: round(read_json(path)["history"][-1]["train_runtime"])
            for path in stored_checkpoints(study)
        },
        "files": sorted(Path(f).name for s in stamps.values() for f in s["files"] if f.startswith("figures")),
        "settings": study.settings.model_dump(),
    }


def _commit() -> str | None:
    if not (ROOT / ".git").exists():
        return None
    described = subprocess.run(["git", "rev-parse", "--short=12", "HEAD"], cwd=ROOT, capture_output=True, text=True)
    edited = subprocess.run(["git", "diff", "--quiet", "HEAD", "--", "*.py", "*.yaml", "*.typ"], cwd=ROOT).returncode
    return described.stdout.strip() + "-edited" * bool(edited)
