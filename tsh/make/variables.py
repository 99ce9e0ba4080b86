"""make's variables, which come through the environment."""

import os
from typing import Any

from tsh._errors import InputError
from tsh.run import Run, open_run
from tsh.run.parameters import EXTRA_PARAMETERS, PARAMETERS


def given_variables() -> dict[str, Any]:
    values = {name: os.environ.get(f"TSH_MAKE_{name}", "").strip() for name in PARAMETERS + EXTRA_PARAMETERS}
    return {name: value for name, value in values.items() if value}


def given_run() -> Run:
    os.environ["TSH_BY_MAKE"] = "make"
    run = open_run(**given_variables())
    for variable, path in ("DATA", run.data), ("ECG", run.ecg):
        if path and not path.exists():
            raise InputError(f"{variable}={path} does not exist. Give the data set's zip or its folder.")
    return run
