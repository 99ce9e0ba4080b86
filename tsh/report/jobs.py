"""A training job is a folder with a job.json, worked on by a process of its own."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from tsh._files import read_json, write_json
from tsh.report.study import ROOT

CPU_TUNING = {
    # By default glibc hands every large tensor back to the kernel, and half of a long step goes on page faults.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "OMP_WAIT_POLICY": "PASSIVE",  # spinning threads make training ten times slower on a busy machine
}
NO_ROOM = "out-of-memory"  # an empty file, in place of a checkpoint


def key_in(folder: Path) -> str | None:
    return read_json(folder / "job.json")["key"] if (folder / "job.json").exists() else None


def lay_out(folder: Path, described: dict[str, Any]) -> None:
    """Work done under other settings is set aside, and comes back if they do."""
    if (old_key := key_in(folder)) != described["key"]:
        if old_key:
            folder.rename(folder.with_name(f"{folder.name}.{old_key}"))
        (folder / NO_ROOM).unlink(missing_ok=True)
        if (aside := folder.with_name(f"{folder.name}.{described['key']}")).exists():
            aside.rename(folder)
        write_json(folder / "job.json", described)


def launch(folder: Path, arguments: list[str], threads: int) -> None:
    """Run Python with these arguments on the folder, unless it holds a checkpoint."""
    if (folder / "settings.json").exists():
        return
    command = [sys.executable, *arguments, str(folder)]
    environment = {"OMP_NUM_THREADS": str(threads), **CPU_TUNING, **os.environ, "TQDM_DISABLE": "1"}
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
