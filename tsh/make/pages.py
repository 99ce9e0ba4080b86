"""Executed notebooks as linked HTML pages, with their guide as the index."""

import re
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter
from nbformat.v4 import new_markdown_cell, new_notebook

from tsh._files import write_text


def main(run: str) -> None:
    build = Path("build", run)
    paths = [path for path in build.glob("notebooks/*.ipynb") if ".unfinished" not in path.suffixes]
    notebooks = {path.stem: nbformat.read(path, 4) for path in paths}
    notebooks["index"] = new_notebook(cells=[new_markdown_cell(Path("notebooks/README.md").read_text("utf-8"))])
    exporter = HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True, exclude_anchor_links=True)

    def relinked(link: re.Match[str]) -> str:
        """A link starts from notebooks/, and a page lies in build/<run>/html/. Not every notebook has one."""
        name = link[1].removesuffix(".ipynb").replace("README.md", "index")
        return f"]({name}.html)" if name in notebooks else f"](../../../notebooks/{link[1]})"

    for name, notebook in notebooks.items():  # the index, which make goes by, is last
        for cell in (cell for cell in notebook.cells if cell.cell_type == "markdown"):
            cell.source = re.sub(r"\]\(([^):]+)\)", relinked, cell.source)
        notebook.cells.insert(0, new_markdown_cell("[All the notebooks](index.html)"))
        page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": name}})
        write_text(build / "html" / f"{name}.html", page)
