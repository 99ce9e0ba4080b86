"""Executes one notebook's job under papermill, and leaves a stamp with a digest of each file that it wrote."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.manager import AsyncKernelManager

from tsh._errors import InputError
from tsh._files import file_digest, make_folder, read_json, write_json, write_text
from tsh.make.notebooks import read_source
from tsh.run.record import read_record
from tsh.run.runs import COMMITTED


def main(run: str, name: str) -> None:
    print(f"Running {name} for {run}", file=sys.stderr, flush=True)
    os.environ["TSH_BY_MAKE"] = name
    build = Path("build", run)
    executed, unfinished = (build / "notebooks" / f"{name}{end}.ipynb" for end in ("", ".unfinished"))
    parameters = read_json(build / "jobs" / f"{name}.json")["parameters"]
    make_folder(executed.parent)
    notebook = _tidied(_executed(read_source(Path(), name), parameters, unfinished))
    write_text(executed, nbformat.writes(notebook) + "\n")
    unfinished.unlink()
    if run == COMMITTED:
        # Without the injected cell, which holds a local path, its cells equal the source's.
        notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", ())]
        write_text(Path("notebooks", f"{name}.ipynb"), nbformat.writes(notebook) + "\n")
    written = read_record(Path("figures", run)).get("notebooks", {}).get(name, {}).get("files", [])
    files = {file: file_digest(Path(file)) for file in (*written, executed.as_posix())}
    write_json(build / "stamps" / f"{name}.json", {"files": files})


def _executed(notebook: Any, parameters: dict[str, Any], output: Path) -> Any:
    """`output` is written even if a cell fails."""

    class Kernel(AsyncKernelManager):
        def __init__(self, **options: Any) -> None:
            # A TCP port is chosen before the kernel binds it. If another kernel takes it meanwhile, this one hangs.
            super().__init__(**options, transport="ipc", ip=f"{sockets}/kernel")

        def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
            return [sys.executable, "-m", "ipykernel_launcher", "-f", self.connection_file, "--log-level=CRITICAL"]

    quiet = {"progress_bar": False, "stderr_file": sys.stderr, "request_save_on_cell_execute": False}
    try:
        with tempfile.TemporaryDirectory() as sockets:
            return papermill.execute_notebook(notebook, output, parameters, kernel_manager_class=Kernel, **quiet)
    except papermill.PapermillExecutionError as error:
        if error.ename == "InputError":
            raise InputError(error.evalue) from error
        sys.exit(f"{error}\nThe notebook, as far as it got, is {output}.")


def _tidied(notebook: Any) -> Any:
    """Without timings and paths, and the progress that has gone to the terminal."""
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook
