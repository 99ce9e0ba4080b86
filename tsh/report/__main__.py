"""What the Makefile calls: `python -m tsh.report <target>`, with make's variables in the environment."""

import os
import sys
from pathlib import Path
from typing import Any

from papermill import PapermillExecutionError

from tsh._errors import InputError, check_name
from tsh.report.jobs import CPU_TUNING
from tsh.report.pipeline import NOTEBOOKS, make
from tsh.report.plan import print_plan
from tsh.report.study import PARAMETERS, open_study


def main(target: str) -> None:
    check_name("target", target, ("paper", "plan", *NOTEBOOKS))
    given = {name: os.environ.get(f"TSH_MAKE_{name}", "").strip() for name in PARAMETERS}
    parameters: dict[str, Any] = {name: value for name, value in given.items() if value}
    for name in parameters.keys() & {"data", "settings", "benchmark"}:
        parameters[name] = str(Path(parameters[name]).expanduser().resolve())
    os.environ.update(CPU_TUNING | os.environ)  # for the notebooks' kernels
    study = open_study(**parameters)
    if study.data and not study.data.exists():
        raise InputError(f"DATA={study.data} does not exist. Give the data set's zip or its folder.")
    if target == "plan":
        print_plan(study)
    else:
        make(study, parameters, target)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except InputError as error:
        sys.exit(f"Error: {error}")
    except PapermillExecutionError as error:
        sys.exit(f"Error: {error.evalue}" if error.ename == "InputError" else str(error))
