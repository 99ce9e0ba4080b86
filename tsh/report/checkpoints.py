"""Gets a run its checkpoints: reuses them, takes another run's, or trains them in processes of their own."""

import os
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from tsh._errors import InputError
from tsh._files import digest, read_json, write_text
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.haystack.timeline import Segment
from tsh.models.config import BUILTIN, ModelConfig
from tsh.models.endpoint import check_key, endpoint_rationales, unanswered
from tsh.models.examples import chosen_rows
from tsh.report.jobs import NO_ROOM, key_in, launch, lay_out
from tsh.report.settings import TRAINED
from tsh.report.study import Study

NOTEBOOK_OF = {
    "flamingo": "05_flamingo",
    "itformer": "06_itformer",
    "oracle": "07_oracle",
    "classify": "08_classification",
    "sweep": "11_scaling",
}
OVER_BUDGET = "outside the profile's budget"


class Job(NamedTuple):
    name: str  # of its folder under models/
    config: ModelConfig
    bench: Benchmark
    samples: str  # the folder that holds `bench`
    predicted_timelines: Mapping[str, list[Segment]] | None = None  # by id; an oracle reads them in place of the truth


def check_ready(study: Study, models: Mapping[str, ModelConfig]) -> None:
    """Stop now for what would stop these models later."""
    if study.from_run:
        for name, config in models.items():
            _check_borrowed(study, name, config)
    if models:
        check_gpu(study)
    if models and not study.from_run:
        # Once a job is laid out, its rationales are in the cache.
        unwritten = [m for m in models if m in TRAINED and not (checkpoint_folder(study, m) / "job.json").exists()]
        if study.asks_endpoint and unwritten:
            check_key()
        check_backbones(models.values())


def _check_borrowed(study: Study, name: str, config: ModelConfig) -> None:
    """Figures describe a model by this run's settings, so they must be those of the checkpoint."""
    path, remedy = (
        checkpoint_folder(study, name) / "settings.json",
        "Give that run's PROFILE, DATASET and SETTINGS too.",
    )
    if not path.exists():
        raise InputError(f"FROM={study.from_run} has no {name} in {path.parent}. {remedy}")
    stored = read_json(path)
    if stored["vocabulary"] and not set(study.cohort.activities) <= set(stored["activities"]):
        raise InputError(f"FROM={study.from_run} learnt other activities. {remedy}")
    saved = ModelConfig.checked(stored["config"], path)
    if (saved.encoder, saved.backbone, saved.tuning) != (config.encoder, config.backbone, config.tuning):
        raise InputError(f"The {name} of FROM={study.from_run} has another encoder, backbone or tuning. {remedy}")


def check_gpu(study: Study) -> None:
    if study.settings.needs_gpu and not gpu_count():
        raise InputError(f"The profile {study.profile} needs a CUDA GPU, and torch finds none. Try PROFILE=laptop.")


def check_backbones(configs: Iterable[ModelConfig]) -> None:
    for backbone in sorted({config.backbone for config in configs} - {BUILTIN}):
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


def stored_checkpoints(study: Study) -> list[Path]:
    """The settings of each, but for those set aside under a key."""
    paths = sorted(checkpoint_folder(study, "").glob("*/settings.json"))
    return [path for path in paths if not re.search(r"\.[0-9a-f]{16}$", path.parent.name)]


def rationale_ids(bench: Benchmark, configs: list[ModelConfig]) -> list[str]:
    rows = (chosen_rows(bench, config, split) for config in configs for split in ("train", "val"))
    return list(dict.fromkeys(sample_id for chosen in rows for sample_id in chosen.id))


def retrieval_job(study: Study, name: str) -> Job:
    return Job(name, study.settings.model(name), study.bench, "samples")


def is_trained(study: Study, job: Job) -> bool:
    folder = checkpoint_folder(study, job.name)
    if not (folder / "settings.json").exists():
        return False
    if study.from_run:
        return True
    # Asking must not send requests.
    if _uses_endpoint(study, job) and unanswered(
        job.bench, rationale_ids(job.bench, [job.config]), study.settings.endpoint
    ):
        return False
    return key_in(folder) == _describe(study, job)["key"]


def why_untrained(study: Study, job: Job) -> str:
    """The status of a job that has no checkpoint."""
    if _nothing_to_learn(job):
        return OVER_BUDGET if {"train", "val"} <= set(job.bench.table.split) else "no train or val samples"
    if (checkpoint_folder(study, job.name) / NO_ROOM).exists():
        return "out of memory"
    return f"not trained: run make {NOTEBOOK_OF[job.name.partition('-')[0]]}"


def trained_checkpoints(study: Study, *names: str) -> dict[str, dict[str, Any]]:
    """The stored settings of those of these retrieval models that are trained."""
    return {n: checkpoint_settings(study, n) for n in names if is_trained(study, retrieval_job(study, n))}


def checkpoint_settings(study: Study, name: str) -> dict[str, Any]:
    return read_json(checkpoint_folder(study, name) / "settings.json")


def train(study: Study, *names: str) -> None:
    """Train whichever of these retrieval models is not up to date, from where it stopped."""
    train_chains(study, [[retrieval_job(study, name)] for name in names])


def train_chains(study: Study, chains: list[list[Job]]) -> None:
    """The jobs of a chain run in order. One that runs out of memory leaves no checkpoint, and ends its chain."""
    if study.from_run:
        check_ready(study, {job.name: job.config for chain in chains for job in chain})
    chains = [chain for chain in chains if not all(is_trained(study, job) or _nothing_to_learn(job) for job in chain)]
    if not chains:
        return
    check_ready(study, {job.name: job.config for chain in chains for job in chain})
    processes = study.settings.processes or max(1, gpu_count())
    launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    launcher += study.settings.torchrun or ["--standalone", "--local-addr=127.0.0.1"]
    alone = processes == 1 and not study.settings.torchrun
    arguments = [*([] if alone else launcher), "-m", "tsh.models.training"]
    # A small model gains little from a second core, so on a CPU those train side by side.
    small = all(chain[0].config.backbone == BUILTIN for chain in chains) and not study.asks_endpoint
    cores = os.cpu_count() or 1
    at_once = min(len(chains), cores) if alone and small and not gpu_count() else 1
    threads = max(1, cores // (at_once * processes))

    def run(chain: list[Job]) -> None:
        for job in chain:
            folder = checkpoint_folder(study, job.name)
            lay_out(folder, _describe(study, job))
            launch(folder, arguments, min(threads, 4) if small else threads)
            if not (folder / "settings.json").exists():
                # Later stages would start from this one, and are longer still.
                for failed in chain[chain.index(job) :]:
                    write_text(checkpoint_folder(study, failed.name) / NO_ROOM, "")
                return

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(run, chains))


def _nothing_to_learn(job: Job) -> bool:
    return chosen_rows(job.bench, job.config, "train").empty or chosen_rows(job.bench, job.config, "val").empty


def _uses_endpoint(study: Study, job: Job) -> bool:
    return study.asks_endpoint and bool(job.bench.settings["difficulty"])  # windows have none


def _describe(study: Study, job: Job) -> dict[str, Any]:
    """The contents of job.json. Its key covers all that training depends on."""
    bench, config = job.bench, job.config
    ids, rationales = rationale_ids(bench, [config]), {}
    if _uses_endpoint(study, job):
        written = endpoint_rationales(bench, ids, study.settings.endpoint)
        rationales = {i: text or f"Answer: {bench[i].answer}" for i, text in written.items()}
    firsts = chosen_rows(bench, config, "train").groupby(CELL).head(1).id
    start = config.training.init and Path(config.training.init) / "settings.json"
    key = digest(
        config.model_dump(exclude={"scoring": True, "training": {"init"}}),  # a path; its contents come below
        bench._fingerprint(ids),
        rationales or [bench[sample_id].rationale for sample_id in firsts],
        start.read_text() if start and start.exists() else None,
    )
    described = {"key": key, "config": config.model_dump(), "seed": study.settings.seed}
    return described | {"benchmark": f"../../{job.samples}", "rationales": rationales}
