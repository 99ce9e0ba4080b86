"""What `make ship` calls: puts the committed run's outputs on the suites, and three of its models, into the package."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from tsh._files import project_root, write_table
from tsh.benchmark.evaluate import PREDICTIONS
from tsh.benchmark.suites import OUTPUTS
from tsh.models.checkpoint import read_checkpoint, write_checkpoint
from tsh.models.shipped import SHIPPED, WEIGHTS
from tsh.run.record import read_record
from tsh.run.results import Results
from tsh.run.runs import COMMITTED


def main() -> None:
    results = Results(project_root() / "figures" / COMMITTED)
    seed = read_record(results.folder)["seed"]
    trained = {"event-reader": f"event-reader-{seed}", "scanner": f"day-scanner-{seed}"}
    for name in SHIPPED:
        if (folder := project_root() / "build" / COMMITTED / "models" / trained.get(name, name)).exists():
            ship_weights(folder, WEIGHTS / name)
        else:  # its notebook ran on another machine
            print(f"This checkout has not trained {name}, so its weights stay as they are.")
    tables = {"paper-1": results.names("retrieval"), "day-1": ["day"]}
    for suite, names in tables.items():
        rows = pd.concat(map(results.read, names))
        said = pd.concat(results.read(f"predictions/{name.removeprefix('retrieval/')}") for name in names)
        said = said[(said.preset == rows.preset.iloc[0]) & (said.model != "solver")]
        said = said.assign(seed=said.get("seed", seed)).merge(rows[["model", "model_size"]].drop_duplicates("model"))
        said["model"] = pd.Categorical(said.model, said.model.unique())
        said = said.sort_values(["task", "context_seconds", "id"], kind="stable").astype({"iou": "float16"})
        columns = ["model", "model_size", "seed", *PREDICTIONS[:-1]]
        write_table(OUTPUTS / f"{suite}.parquet", pa.Table.from_pandas(said[columns], preserve_index=False), level=22)


def ship_weights(source: Path, target: Path) -> None:
    _, settings, weights = read_checkpoint(source)
    if "training" in settings["config"]:
        settings["config"]["training"]["init"] = None  # a path of the maintainer's
    write_checkpoint(target, weights, {key: value for key, value in settings.items() if key != "checksum"})
