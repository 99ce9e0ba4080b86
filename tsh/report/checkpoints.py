"""Gets a run its checkpoints: reuses them, takes another run's, or trains them in processes of their own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tsh._errors import InputError
from tsh._files import digest, read_json, write_json
from tsh.benchmark.evaluate import CELL
from tsh.models.config import BUILTIN
from tsh.models.endpoint import check_key, endpoint_rationales, unanswered
from tsh.models.examples import chosen_rows
from tsh.report.study import ROOT, Study

_CPU_TUNING = {
    # By default glibc hands every large tensor back to the kernel, and half of a long step goes on page faults.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "OMP_WAIT_POLICY": "PASSIVE",  # spinning threads make training ten times slower on a busy machine
}


def check_ready(study: Study, names: list[str]) -> None:
    """Stop now for what would stop these models later."""
    if study.from_run:
        for name in names:
            folder = checkpoint_folder(study, name)
            if not (folder / "settings.json").exists():
                raise InputError(f"FROM={study.from_run} has no {name} in {folder}. Train it, or drop it from `train`.")
            stored = read_json(folder / "settings.json")
            if stored["vocabulary"] and not set(study.cohort.activities) <= set(stored["activities"]):
                raise InputError(f"FROM={study.from_run} learnt other activities. Give its PROFILE or DATASET too.")
    if names:
        check_gpu(study)
    if names and not study.from_run:
        # Once a job is laid out, its rationales are in the cache.
        if study.settings.rationales == "endpoint" and not (study.build / "models").exists():
            check_key()
        check_backbones(study, names)


def check_gpu(study: Study) -> None:
    if study.settings.needs_gpu and not gpu_count():
        raise InputError(f"The profile {study.profile} needs a CUDA GPU, and torch finds none. Try PROFILE=laptop.")


def check_backbones(study: Study, names: list[str]) -> None:
    for backbone in sorted({study.settings.model(name).backbone for name in names} - {BUILTIN}):
        from transformers import AutoConfig

        from tsh.models.network import backbone_error

        try:
            AutoConfig.from_pretrained(backbone)
        except (OSError, ValueError) as error:
            raise backbone_error(backbone, error) from error


def gpu_count() -> int:
    import torch

    return torch.cuda.device_count()


def checkpoint_folder(study: Study, name: str) -> Path:
    return study.root / "build" / (study.from_run or study.name) / "models" / name


def rationale_ids(study: Study, names: list[str]) -> list[str]:
    rows = (chosen_rows(study.bench, study.settings.model(n), split) for n in names for split in ("train", "val"))
    return list(dict.fromkeys(sample_id for chosen in rows for sample_id in chosen.id))


def is_trained(study: Study, name: str) -> bool:
    folder = checkpoint_folder(study, name)
    if not (folder / "settings.json").exists():
        return False
    if study.from_run:
        return True
    if study.settings.rationales == "endpoint":  # asking must not send requests
        waiting = unanswered(study.bench, rationale_ids(study, [name]), study.settings.endpoint)
        return not waiting and _key_in(folder) == _job(study, name)["key"]
    return _key_in(folder) == _job(study, name)["key"]


def train(study: Study, *names: str) -> None:
    """Train whichever of these models is not up to date, from where it stopped."""
    waiting = [name for name in names if not is_trained(study, name)]
    if not waiting:
        return
    check_ready(study, waiting)
    for name in waiting:
        _lay_out_job(study, name)
    waiting = [name for name in waiting if not is_trained(study, name)]
    processes = study.settings.processes or max(1, gpu_count())
    launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    launcher += study.settings.torchrun or ["--standalone", "--local-addr=127.0.0.1"]
    alone = processes == 1 and not study.settings.torchrun
    # A small model gains little from a second core, so on a CPU those train side by side.
    small = all(study.settings.model(name).backbone == BUILTIN for name in waiting)
    at_once = max(1, len(waiting)) if alone and small and not gpu_count() else 1
    threads = max(1, min(8, (os.cpu_count() or 1) // (at_once * processes)))
    with ThreadPoolExecutor(at_once) as pool:
        list(
            pool.map(lambda name: _launch(checkpoint_folder(study, name), [] if alone else launcher, threads), waiting)
        )


def _job(study: Study, name: str) -> dict[str, Any]:
    bench, config, ids = study.bench, study.settings.model(name), rationale_ids(study, [name])
    rationales = {}
    if study.settings.rationales == "endpoint":
        written = endpoint_rationales(bench, ids, study.settings.endpoint)
        rationales = {i: text or f"Answer: {bench[i].answer}" for i, text in written.items()}
    firsts = chosen_rows(bench, config, "train").groupby(CELL).head(1).id
    start = config.training.init and Path(config.training.init) / "settings.json"
    key = digest(
        config.model_dump(exclude={"scoring"}),
        bench._fingerprint(ids),
        rationales or [bench[sample_id].rationale for sample_id in firsts],
        start.read_text() if start and start.exists() else None,
    )
    job = {"key": key, "config": config.model_dump(), "seed": study.settings.seed, "benchmark": "../../samples"}
    return job | {"rationales": rationales}


def _key_in(folder: Path) -> str | None:
    return read_json(folder / "job.json")["key"] if (folder / "job.json").exists() else None


def _lay_out_job(study: Study, name: str) -> None:
    """Work done under other settings is set aside, and comes back if they do."""
    folder, job = checkpoint_folder(study, name), _job(study, name)
    if (old_key := _key_in(folder)) != job["key"]:
        if folder.exists():
            folder.rename(folder.with_name(f"{name}.{old_key}"))
        if (aside := folder.with_name(f"{name}.{job['key']}")).exists():
            aside.rename(folder)
        write_json(folder / "job.json", job)


def _launch(folder: Path, launcher: list[str], threads: int) -> None:
    command = [sys.executable, *launcher, "-m", "tsh.models.training", str(folder)]
    environment = {"OMP_NUM_THREADS": str(threads), **_CPU_TUNING, **os.environ, "TQDM_DISABLE": "1"}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    line = ""
    with (
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as job,
        (folder / "training.log").open("a", buffering=1) as log,
    ):
        for line in job.stdout or ():
            log.write(line)
            print(f"{folder.name}: {line}", end="", file=sys.stderr, flush=True)
    if job.returncode:
        raise RuntimeError(f"Training stopped with code {job.returncode}: {line.strip()} (see {log.name})")
