"""Figures and tables as files that a manuscript can use."""

import re
from collections.abc import Sequence
from pathlib import Path
from textwrap import wrap

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from tsh._files import atomic
from tsh.plots import POINTS

_SAVING = {"svg.hashsalt": "tsh", "svg.fonttype": "none", "pdf.fonttype": 42}  # the same bytes, and text as text
_LABEL_CHARACTERS = 104
_CONTROL = re.compile("[\0-\t\v-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")  # neither SVG nor LaTeX can hold these
# What pandas leaves unescaped. LaTeX reads on after a row's end into [ and *, and joins !` and --.
_LATEX = {"[": "{[}", "*": "{*}", "`": "{`}", "–": "--", "−": "$-$", "\n": r"\newline{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_WRAPPED = 24  # characters: a column with a longer text becomes a paragraph


def save_figure(figure: Figure, svg: Path, pdf: Path, label: str) -> None:
    """Both files are as wide as the figure, and have `label` below it."""
    _make_printable(figure)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        engine.execute(figure)  # a panel's new height may give it other ticks, which need other room
    figure.set_layout_engine(None)  # or each file would lay it out again
    for panel in figure.axes:  # the layout's last bits vary by process, and an SVG's ids are hashed from them
        panel.set_position([round(edge, 6) for edge in panel.get_position(original=True).bounds])  # type: ignore[arg-type]
        panel.set_in_layout(True)
    for legend in figure.legends:  # the label moves the lower edge
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    lines, (width, height) = wrap(label, _LABEL_CHARACTERS), figure.get_size_inches()
    look = {"ha": "right", "va": "top", "size": POINTS, "color": "0.35"}
    figure.text(0.995, -0.02 / height, _printable("\n".join(lines)), **look)  # type: ignore[arg-type]
    box = Bbox([[0, -0.05 - 1.25 * POINTS / 72 * len(lines)], [width, height]])
    for path, undated in (svg, {"Date": None}), (pdf, {"CreationDate": None}):
        with rc_context(_SAVING), atomic(path) as temporary:  # type: ignore[arg-type]
            figure.savefig(temporary, format=path.suffix[1:], bbox_inches=box, metadata=undated)


def latex_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A `tabular` for the booktabs package. Columns of long texts share what the others leave of the line."""
    longest = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    long = sum(length**0.5 for length in longest if length > _WRAPPED)
    room = max(0.4, 0.95 - 0.013 * sum(length for length in longest if length <= _WRAPPED) - 0.03 * len(header))
    columns = "".join(rf"p{{{room * n**0.5 / long:.2f}\linewidth}}" if n > _WRAPPED else "l" for n in longest)
    styled = pd.DataFrame(rows, columns=header).style.hide()
    styled = styled.format(_escaped, escape="latex").format_index(_escaped, axis=1, escape="latex")
    return styled.to_latex(column_format=columns, hrules=True)


def _escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _printable(text)).translate(str.maketrans(_LATEX))


def _printable(text: str) -> str:
    """A control character becomes its code point, as in `<U+0007>`."""
    return _CONTROL.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


def _make_printable(figure: Figure) -> None:
    for axis in (axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)):
        places = axis.get_majorticklocs()
        labels = axis.get_major_formatter().format_ticks(list(places))
        if any(map(_CONTROL.search, labels)):  # each drawing makes the ticks' texts anew
            axis.set_ticks(places, [*map(_printable, labels)])
    for text in figure.findobj(Text):
        text.set_text(_printable(text.get_text()))
