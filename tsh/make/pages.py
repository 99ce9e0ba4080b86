"""Executed notebooks as linked HTML pages, with an index."""

import re
from html import escape
from pathlib import Path
from typing import Any

import nbformat
from nbconvert import HTMLExporter
from nbformat.v4 import new_markdown_cell, new_notebook

from tsh._files import write_text


def main(run: str) -> None:
    """Of all the notebooks that the run has executed so far, so that no link is dead."""
    build = Path("build", run)
    paths = [path for path in sorted(build.glob("notebooks/*.ipynb")) if ".unfinished" not in path.suffixes]
    notebooks = {path.stem: nbformat.read(path, 4) for path in paths}
    # A notebook opens with its title, and then its question.
    openings = {name: notebook.cells[0].source.split("\n\n") for name, notebook in notebooks.items()}
    links = [f"[{opening[0].lstrip('# ')}]({name}.html)" for name, opening in openings.items()]
    exporter = HTMLExporter(exclude_input_prompt=True, exclude_output_prompt=True, exclude_anchor_links=True)

    def relinked(link: re.Match[str]) -> str:
        """A notebook's links start from notebooks/, and its page lies in build/<run>/html/."""
        text, target = link.groups()
        if (name := target.removesuffix(".ipynb")) in notebooks:
            return f"[{text}]({name}.html)"
        return f"[{text}](../../../notebooks/{target})"

    def write(name: str, notebook: Any) -> None:
        page, _ = exporter.from_notebook_node(notebook, {"metadata": {"name": name}})
        write_text(build / "html" / f"{name}.html", page)

    for index, (name, notebook) in enumerate(notebooks.items()):
        before, after = links[max(0, index - 1) : index], links[index + 1 : index + 2]
        bar = " · ".join([*(f"← {link}" for link in before), "[Index](index.html)", *(f"{link} →" for link in after)])
        for cell in (cell for cell in notebook.cells if cell.cell_type == "markdown"):
            cell.source = re.sub(r"\[([^]]+)\]\(([^):]+)\)", relinked, cell.source)
        notebook.cells = [new_markdown_cell(bar), *notebook.cells, new_markdown_cell(bar)]
        write(name, notebook)
    rows = (
        f"- **{link}** {' '.join(opening[1].split())}" for link, opening in zip(links, openings.values(), strict=True)
    )
    contents = "\n".join([f"# TS-Haystack, reproduced\n\n<p>The run {escape(run)}</p>\n", *rows])
    write("index", new_notebook(cells=[new_markdown_cell(contents)]))
