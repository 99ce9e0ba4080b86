"""Pictures of recordings, insertions and samples."""

from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tsh.benchmark.sample import Sample
from tsh.benchmark.store import Benchmark
from tsh.data.cohort import Cohort
from tsh.haystack.recipe import build_signal, join, mean_shift, ramp, ramp_width
from tsh.haystack.timeline import Segment, labels_of
from tsh.report.style import AXIS_COLOURS, activity_colours, length_name, new_figure, task_name

_COLUMNS = 400  # a long signal is drawn as the least and greatest value in each


def draw_signal(panel: Any, signal: np.ndarray, rate: float, first: int = 0, **line: Any) -> None:
    for axis, colour in enumerate(AXIS_COLOURS):
        values, style = signal[:, axis], {"color": colour, "label": "xyz"[axis]} | line
        if len(signal) <= 3 * _COLUMNS:
            panel.plot((first + np.arange(len(signal))) / rate, values, **{"linewidth": 0.8} | style)
        else:
            edges = np.linspace(0, len(signal), _COLUMNS, endpoint=False).astype(int)
            low, high = np.minimum.reduceat(values, edges), np.maximum.reduceat(values, edges)
            panel.fill_between((first + edges) / rate, low, high, **{"alpha": 0.55, "linewidth": 0.3} | style)
    panel.margins(x=0)


def plot_timelines(cohort: Cohort, most: int = 12) -> Figure:
    """Each participant's recordings, end to end."""
    people, colours = cohort.participants[:most], activity_colours(cohort.activities)
    figure, panel = new_figure(height=1.2 + 0.22 * len(people))
    for person in people:
        timeline = labels_of(cohort, [(run.start, run.stop) for run in cohort._runs if run.participant == person])
        starts, stops = np.array([(s.start, s.stop) for s in timeline]).T / cohort.rate / 60
        panel.barh(person, stops - starts, left=starts, color=[colours[s.activity] for s in timeline], linewidth=0)
    panel.invert_yaxis()
    panel.set(xlabel="minutes of recording", ylabel="participant")
    handles = [Patch(color=colour, label=name or "unlabelled") for name, colour in colours.items()]
    figure.legend(handles=handles, loc="outside right upper")
    return figure


def plot_activities(cohort: Cohort, seconds: float = 5) -> Figure:
    """The middle of each activity's median bout."""
    groups = cohort.bouts.sort_values("seconds").groupby("activity")
    rows = -(-len(groups) // 3)
    figure, panels = new_figure(rows, 3, 1.4 * rows + 0.4, sharey=True, squeeze=False)
    for panel, (activity, bouts) in zip(panels.flat, groups, strict=False):
        bout = bouts.iloc[len(bouts) // 2]
        start = bout.row + max(0, round((bout.seconds - seconds) / 2 * cohort.rate))
        draw_signal(panel, cohort.signal[start : start + round(min(seconds, bout.seconds) * cohort.rate)], cohort.rate)
        panel.set_title(activity)
    for panel in panels.flat[len(groups) :]:
        panel.remove()
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right upper")
    figure.supxlabel("seconds", size=9)
    figure.supylabel("acceleration (g)", size=9)
    return figure


def plot_bout_lengths(cohort: Cohort, contexts: Sequence[float]) -> Figure:
    figure, panel = new_figure(height=1 + 0.24 * len(cohort.activities))
    sns.boxplot(cohort.bouts, x="seconds", y="activity", order=cohort.activities, whis=(0, 100), ax=panel)
    panel.set(xscale="log", xlabel="length of a bout (s): least, quartiles, greatest", ylabel="")
    panel.xaxis.set_major_formatter("{x:g}")
    for seconds in contexts:
        panel.axvline(seconds, color="0.5", linestyle=":")
        panel.text(seconds, 1.01, length_name(seconds), ha="center", transform=panel.get_xaxis_transform())
    return figure


def example(bench: Benchmark, task: str, near: float) -> Sample:
    """The first sample that is not a No, of the task if it is there, at the length nearest to `near` seconds."""
    table = bench.table
    distance = np.log(table.context_seconds / near).abs()
    ranks = table.assign(other=table.task != task, distance=distance, no=table.answer == "No.")
    return bench[ranks.sort_values(["other", "distance", "no"], kind="stable").id.iloc[0]]


def plot_insertion(sample: Sample) -> Figure:
    """The steps of a sample's only insertion."""
    cohort, recipe = sample._cohort, sample._recipe
    ((position, pieces),) = recipe.needles
    background, needle, rate = join(cohort, recipe.background), join(cohort, pieces), cohort.rate
    width, weight = ramp_width(len(needle)), np.zeros(len(background))
    weight[position : position + len(needle)] = np.r_[
        ramp(width)[:, 0], np.ones(len(needle) - 2 * width), ramp(width)[::-1, 0]
    ]
    figure, panels = new_figure(4, height=6, sharex=True, height_ratios=[2, 2, 1, 2])
    for panel, shift in (panels[0], 0), (panels[1], mean_shift(background, needle, position)):
        draw_signal(panel, background, rate, alpha=0.3)
        draw_signal(panel, needle + shift, rate, position, linewidth=1.3)
    panels[2].plot(np.arange(len(weight)) / rate, weight, color="0.2")
    draw_signal(panels[3], build_signal(cohort, recipe), rate)
    steps = (
        "1. The needle as recorded, over the background (pale)",
        "2. Its mean moved to the background's, axis by axis",
        f"3. Its weight: cosine ramps of {width} samples",
        "4. The result",
    )
    for panel, step in zip(panels, steps, strict=True):
        panel.set(title=step, ylabel="weight" if panel is panels[2] else "g")
    panels[3].set_xlabel("seconds")
    figure.legend(*panels[3].get_legend_handles_labels(), loc="outside right upper")
    return figure


def plot_sample(sample: Sample) -> Figure:
    """A sample with its question and gold answer: our Figures 3 to 12."""
    figure, (strip, panel) = new_figure(2, height=2.7, sharex=True, height_ratios=[1, 7])
    _draw_timeline(strip, sample.timeline, sample)
    _draw_result(panel, sample)
    title = f"{task_name(sample.task)}, {length_name(sample.context_seconds)}" + ", stitched" * sample._recipe.stitched
    strip.set_title(f"{title}\n{fill('Q: ' + sample.question, 88)}\n{fill('A: ' + sample.answer, 88)}")
    _add_legend(figure, panel, sample)
    return figure


def plot_construction(sample: Sample) -> Figure:
    """From a background and needles to a question and a rationale: our Figure 1."""
    cohort, recipe = sample._cohort, sample._recipe
    figure, panels = new_figure(6, height=6.6, height_ratios=[1, 6, 6, 1, 6, 4.5])
    for panel in panels[1:5]:
        panel.sharex(panels[0])
    _draw_timeline(panels[0], labels_of(cohort, recipe.background), sample)
    draw_signal(panels[1], join(cohort, recipe.background), sample.rate)
    for position, pieces in recipe.needles:
        draw_signal(panels[2], join(cohort, pieces), sample.rate, position)
    _draw_timeline(panels[3], sample.timeline, sample)
    _draw_result(panels[4], sample)
    stitched = " (stitched)" * (len(recipe.background) > 1)
    panels[0].set_title(f"1. Draw a background of {length_name(sample.context_seconds)}{stitched}")
    panels[1].set_ylabel("g")
    panels[2].set(title="2. Crop needles from other bouts of the same split", ylabel="g")
    panels[3].set_title("3. Align their means and blend them in")
    panels[5].set_title("4. Ask, and solve from the final timeline")
    panels[5].text(0, 0.95, f"{fill(sample.question, 105)}\n\n{fill(sample.rationale, 105)}", va="top", size=8)
    panels[5].axis("off")
    _add_legend(figure, panels[4], sample)
    return figure


def plot_predictions(pairs: Sequence[tuple[Sample, Sequence[Segment]]]) -> Figure:
    """Each sample's signal, under its true timeline and the predicted one."""
    figure, panels = new_figure(3 * len(pairs), height=1.55 * len(pairs) + 0.3, height_ratios=[1, 1, 4] * len(pairs))
    for (true, guessed, panel), (sample, predicted) in zip(panels.reshape(-1, 3), pairs, strict=True):
        for strip, timeline, name in (true, sample.timeline, "true"), (guessed, predicted, "predicted"):
            strip.sharex(panel)
            _draw_timeline(strip, timeline, sample)
            strip.text(-0.01, 0.5, name, ha="right", va="center", size=7.5, transform=strip.transAxes)
        draw_signal(panel, sample.signal, sample.rate)
        true.set_title(length_name(sample.context_seconds) + ", stitched" * sample._recipe.stitched)
        panel.set(ylabel="g", xlim=(0, sample.context_seconds))
    panels[-1].set_xlabel("seconds")
    colours = activity_colours(pairs[0][0]._cohort.activities)
    handles = [Patch(color=colour, label=name or "unlabelled") for name, colour in colours.items()]
    figure.legend(handles=handles, loc="outside right upper", fontsize=8)
    return figure


def _draw_timeline(strip: Any, timeline: Sequence[Segment], sample: Sample) -> None:
    colours = activity_colours(sample._cohort.activities)
    for activity, start, stop, _ in timeline:
        strip.axvspan(start / sample.rate, stop / sample.rate, color=colours[activity], linewidth=0)
    strip.axis("off")


def _draw_result(panel: Any, sample: Sample) -> None:
    draw_signal(panel, sample.signal, sample.rate)
    for needle in (segment for segment in sample.timeline if segment.inserted):
        panel.axvspan(needle.start / sample.rate, needle.stop / sample.rate, color="0.9", zorder=0, label="needle")
    if span := sample._task.solve(sample._scene, sample.query).span:
        panel.axvspan(*np.array(span) / sample.rate, fill=False, color="k", linestyle="--", label="answer")
    panel.set(xlabel=f"seconds after {sample._scene.clock.at(0)}", ylabel="g", xlim=(0, sample.context_seconds))


def _add_legend(figure: Figure, panel: Any, sample: Sample) -> None:
    colours = activity_colours(sample._cohort.activities)
    entries = {s.activity or "unlabelled": Patch(color=colours[s.activity]) for s in sample.timeline}
    figure.legend(entries.values(), entries, loc="outside right upper", fontsize=8)
    handles, labels = panel.get_legend_handles_labels()
    marks = dict(zip(labels, handles, strict=True))
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=len(marks), fontsize=8)
