"""What torchrun starts on each GPU: `python -m tsh.run <folder>` trains the job that the folder describes."""

import os
import sys
from pathlib import Path

from filelock import FileLock

from tsh._files import read_json
from tsh._imports import import_named
from tsh.cache.reads import watching
from tsh.load import load_benchmark

folder = Path(sys.argv[1])
job = read_json(folder / "job.json")
config = import_named(job["kind"]).checked(job["config"], folder / "job.json")
# A process left over from a killed run may still be writing here.
with FileLock(folder / f"lock-{os.environ['RANK']}"), watching(folder):
    if not (folder / "settings.json").exists():
        bench = load_benchmark(folder / "samples", tasks=job["tasks"])
        import_named(config.trainer)(config, bench, folder, job["seed"], job["rationales"])
