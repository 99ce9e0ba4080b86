"""What `make pdf` calls: draws a finished run's figures, tables and PDF again, from its result files alone.

It executes the notebooks' cells that are tagged `draw`, in this process. They load no data and train nothing.
"""

from contextlib import redirect_stdout
from io import StringIO
from typing import Any
from unittest.mock import patch

import matplotlib.pyplot as plt

from tsh._errors import InputError
from tsh._files import notices, project_root
from tsh.make.notebooks import needed, read_source
from tsh.make.pdf import finished_run, pdf_path, set_pdf
from tsh.make.variables import given_variables
from tsh.run.record import read_record
from tsh.run.results import Missing
from tsh.run.runs import Run


def redraw(run: Run) -> None:
    executed = read_record(run.results.folder)["seconds"]
    with patch("tsh.run.open_run", return_value=run), patch.object(Run, "show"):
        for name in needed(run, "paper"):
            missing = _draw(run, name)
            if missing and name in executed:  # else the run left this notebook out
                print(f"{name} cannot draw from {', '.join(missing)}, which this run lacks.", file=notices())
    set_pdf(run)


def _draw(run: Run, notebook: str) -> list[str]:
    """Returns the names of the results that it lacked for a figure or a table."""
    names: dict[str, Any] = {}
    missing: dict[str, bool] = {}
    for cell in read_source(run.root, notebook).cells:
        if {"parameters", "draw"} & {*cell.metadata.get("tags", ())}:
            try:
                with redirect_stdout(StringIO()):
                    exec(compile(cell.source, f"<a cell of {notebook}>", "exec"), names)
            except Missing as error:
                missing[error.args[0]] = "run.save(" in cell.source
            except NameError:
                if not missing:  # else it builds on a cell that could not be drawn
                    raise
            plt.close("all")
    return [name for name, drawn_from in missing.items() if drawn_from]


def main() -> None:
    given = given_variables()
    if given.keys() - {"run", "profile"}:
        raise InputError("make pdf takes a finished run's settings from its record. Give only RUN=, its name.")
    plt.switch_backend("agg")
    run = finished_run(project_root(), given.get("run") or given.get("profile", "quick"))
    redraw(run)
    print(f"{pdf_path(run).relative_to(run.root)} is ready.")
