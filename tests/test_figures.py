import json
from itertools import combinations
from textwrap import fill
from unittest.mock import Mock

import pandas as pd
import pytest
from pypdf import PdfReader

from tests.project import ROOT, run_in
from tsh import excerpts, plots
from tsh.make.notebooks import read_source
from tsh.plots import WIDTH, legend_below, model_line, new_figure, plot_means
from tsh.printing import latex_table
from tsh.run.settings import ANCHORED, TRAINED
from tsh.tables import length_name


@pytest.mark.parametrize("place", ["outside right center", "outside right upper", "outside lower center"])
def test_a_saved_figures_panel_legend_and_label_do_not_overlap(tmp_path, place):
    figure, panel = new_figure()
    for line in range(6):
        panel.plot([0, line], label=f"a model with a long name, number {line}")
    panel.set_xlabel("context")
    legend, drawn = figure.legend(loc=place, ncols=3 if "lower" in place else 1), []
    figure.canvas.mpl_connect(
        "draw_event",
        lambda event: drawn.append([part.get_tightbbox(event.renderer) for part in (panel, legend, *figure.texts)]),
    )
    run_in(tmp_path).save(figure, "one", "a note " * 20)
    assert len(drawn[-1]) == 3
    assert not any(one.overlaps(other) for one, other in combinations(drawn[-1], 2))


def test_an_axis_label_stays_inside_when_the_layout_changes_the_ticks(tmp_path):
    figure = excerpts.plot_excerpt(json.loads((ROOT / "figures/laptop/figure12.json").read_text()))
    run_in(tmp_path).save(figure, "one")
    assert figure.axes[0].get_tightbbox().x0 >= 0


def test_a_figure_is_also_a_pdf_of_one_column_whose_text_is_text(tmp_path):
    figure, panel = new_figure()
    panel.barh(["bell\a", "+stairs", "$x$"], [1, 2, 3])
    run_in(tmp_path).save(figure, "one")
    (page,) = PdfReader(tmp_path / "figures/test/one.pdf").pages
    assert float(page.mediabox.width) == pytest.approx(72 * WIDTH)
    assert all(text in page.extract_text() for text in ("bell<U+0007>", "+stairs", "$x$", "SIMULATED"))


def test_a_legend_of_long_names_stays_inside_its_figure():
    figure, panel = new_figure()
    for line in range(4):
        panel.plot([0, line], label=f"flamingo-anchored-growing-latents-shuffled-{line}")
    legend_below(figure)
    (legend,) = figure.legends
    assert len(legend.texts) == 4 and legend.get_window_extent().width <= figure.bbox.width


def test_a_model_has_its_own_colour_which_its_control_shares():
    names = [*TRAINED[:3], *ANCHORED, "blind", "segmenter", "scanner", "xgboost"]
    assert len({model_line(name)["color"] for name in names}) == len(names)
    for name in *names, "mine":
        own, control = model_line(name), model_line(f"{name}-shuffled")
        assert own["color"] == control["color"] and own["linestyle"] != control["linestyle"]


@pytest.mark.parametrize("count", [2, 4, 9])
def test_a_users_models_never_share_a_colour(count):
    names = ["flamingo-big", "flamingo-small", "odd-stretch", "pooled-example", *"abcde"][:count]
    cells = {"task": "existence", "context_seconds": 10, "n": 9, "accuracy": 0.5, "lenient": 0.5, "stitched": 0}
    models = ["flamingo", *names, *(f"{name}-shuffled" for name in names)]
    figure = plot_means(pd.DataFrame({"model": models, "status": "ok"} | cells))
    colours = {line.get_label(): line[0].get_color() for line in figure.axes[0].containers}
    assert len({*colours.values()}) == count + 1
    assert all(colours[name] == colours[f"{name}-shuffled"] for name in names)
    assert figure.legends[0].get_window_extent().height <= figure.bbox.height


def test_a_variant_and_the_two_controls_differ_from_the_model_and_each_other():
    lines = [model_line(f"segmenter{end}") for end in ("", "-shuffled", "-lm", "-lm-shuffled")]
    assert len({str(line) for line in lines}) == 4


def test_a_users_text_is_escaped_in_latex():
    lines = latex_table(["a_b", "%"], [["[1] \\input{x}", "$1 & #2\a"]]).splitlines()
    assert lines[2] == r"a\_b & \% \\"
    assert lines[4] == r"{[}1] \textbackslash input\{x\} & \$1 \& \#2\textless{}U+0007\textgreater{} \\"


def test_a_long_text_does_not_squeeze_the_panels_of_figure_1():
    made = json.loads((ROOT / "figures/laptop/excerpts/construction.json").read_text())
    (cell,) = (cell for cell in read_source(ROOT, "03_tasks").cells if 'run.save(figure, "figure01"' in cell.source)
    names = {"plots": plots, "excerpts": excerpts, "fill": fill, "length_name": length_name}
    names["run"] = Mock(read=lambda name: made | {"rationale": "HOUSEHOLD CHORES " * 10})
    exec(cell.source, names)
    names["figure"].draw_without_rendering()
    assert names["panels"][1].get_position().width > 0.7
