"""`python -m tsh.run.join`, on each further node: takes part in every training that the first node starts."""

import time
from contextlib import suppress
from pathlib import Path

from tsh._files import project_root, read_json
from tsh.run.launch import INVITATION, torchrun


def join(store: Path) -> None:
    """Until it is stopped. The store is on a file system that the nodes share."""
    print(f"Waiting for trainings in {store}", flush=True)
    joined = None
    while True:
        with suppress(OSError, ValueError, RuntimeError):  # there is none just now, or it failed and has said why
            if (invitation := read_json(store / INVITATION)) != joined:
                joined = invitation
                torchrun(store / invitation["folder"], invitation["processes"], invitation["torchrun"])
        time.sleep(1)


if __name__ == "__main__":
    join(project_root() / "build" / ".store")
