from itertools import combinations

import pytest

from tests.project import run_in
from tsh.plots import new_figure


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
