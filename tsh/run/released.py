"""Reads the checkpoints that releases without the store left in build/<run>/models."""

from collections.abc import Mapping
from pathlib import Path

from tsh._files import digest, notices, read_json, write_json
from tsh.benchmark.store import Benchmark
from tsh.benchmark.summary import CELL
from tsh.models.config import Trainable
from tsh.models.language.config import ModelConfig
from tsh.models.language.examples import training_rows


def adopts(
    folder: Path, key: str, config: Trainable, bench: Benchmark, seed: int, rationales: Mapping[str, str]
) -> bool:
    """Whether the folder holds such a checkpoint, with these settings and samples.

    Its code is unknown. It is taken as today's, so the first edit after that retrains it.
    """
    if not all((folder / name).exists() for name in ("job.json", "settings.json")):
        return False
    job = read_json(folder / "job.json")
    if "config" not in job or job["seed"] != seed or job.get("adopted_as", key) != key:
        return False
    if "folder" in bench.settings:  # its key did not cover the signals of benchmark files
        return False
    ignored: dict = {"scoring": True, "training": {"init"}}
    old, rows = type(config).checked(job["config"], folder), training_rows(bench, config)
    parts: list[object] = [old.model_dump(exclude=ignored, exclude_unset=True), bench.fingerprint(rows.id)]
    if isinstance(config, ModelConfig):
        firsts, start = rows[rows.split == "train"].groupby(CELL).head(1).id, config.training.init
        parts.append(rationales or [bench[sample_id].rationale for sample_id in firsts])
        parts.append(Path(start, "settings.json").read_text() if start else None)
    if old.model_dump(exclude=ignored) != config.model_dump(exclude=ignored) or digest(*parts) != job["key"]:
        return False
    if "adopted_as" not in job:
        print(
            f"Using {folder.name} as an earlier release trained it. Delete its folder to train it anew.", file=notices()
        )
        write_json(folder / "job.json", job | {"adopted_as": key})
    return True
