"""Pictures of a signal. Each is drawn from a little JSON, so that a notebook can save it and draw it without data."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np

from tsh._errors import check_kind
from tsh.answers.clock import Clock
from tsh.answers.scoring import range_in
from tsh.answers.wrappers import final_answer
from tsh.benchmark.sample import Problem, Sample
from tsh.data.sensor import WRIST, Measured
from tsh.haystack.timeline import bouts_of
from tsh.plots import Figure, new_figure, plt, sns  # it says what to install
from tsh.tables import length_name, task_name
from tsh.tasks.task import Ambiguous

_CHANNELS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_ACTIVITIES = (*sns.color_palette("tab10", 6), "#f7a8d8", "#333333", "#f0e442", "#17becf")
_COLUMNS = 400  # a long signal is drawn as the least and greatest value in each
_THIN, _CLOSE_UPS = 0.005, 3  # a range of a smaller share of the window gets a close-up; at most so many


def trace(signal: np.ndarray, rate: float, first: int = 0, of: Measured | None = None) -> dict[str, Any]:
    """As much of a signal as a picture can show, as JSON. `of` is its cohort, which names its channels and unit."""
    edges = np.linspace(
        0, len(signal), len(signal) if len(signal) <= 3 * _COLUMNS else _COLUMNS, endpoint=False
    ).astype(int)
    bounds = [signal] if len(edges) == len(signal) else [f.reduceat(signal, edges) for f in (np.minimum, np.maximum)]
    other = {"channels": of.channels, "units": of.units} if of and of._sensor != WRIST else {}
    digits = 3 - min(0, int(np.log10(np.abs(signal).max() or 1))) if other else 3
    values = [bound.T.astype(float).round(digits).tolist() for bound in bounds]
    return {"start": first / rate, "stop": (first + int(edges[-1])) / rate, "values": values} | other


def excerpt(shown: Sample | Problem, output: str | None = None) -> dict[str, Any]:
    """What `plot_excerpt` draws, with a model's `output`. Only a sample's holds its timeline and its gold answer."""
    check_kind("output", output, str | None, 'one text, such as predictions.set_index("id").output[sample.id]')
    signal, rate, of = shown.signal, shown.rate, shown if isinstance(shown, Problem) else shown.cohort
    facts = {"signal": trace(signal, rate, of=of), "seconds": len(signal) / rate, "question": shown.question}
    facts["start"] = f"{shown.start:%H:%M:%S}"
    said = range_in(output or "", Clock.starting(shown.start, rate), len(signal), of.activities)
    if output is not None:
        facts |= {"said": " ".join(final_answer(output).split()), "said_span": said and [row / rate for row in said]}
    if isinstance(shown, Problem):
        return facts | {"close_ups": _close_ups(shown, signal, of, [said])}
    span = None
    with suppress(Ambiguous):  # only in the authors' files
        span = shown.definition and shown.definition.solve(shown.scene, shown.query).span
    asked = bouts_of(shown.timeline, shown.query.get("activity", ""))
    needles = [segment[1:3] for segment in shown.timeline if segment.inserted]
    simulated = ", SIMULATED" if shown.cohort.name.startswith("simulated") else ""
    return facts | {
        "title": f"{task_name(shown.task)}, {length_name(shown.context_seconds)}{simulated}",
        "stitched": bool(shown.recipe and shown.recipe.stitched),
        "answer": shown.answer,
        "span": span and [edge / rate for edge in span],
        "timeline": in_seconds(shown.timeline, rate),
        "activities": shown.cohort.activities,
        "close_ups": _close_ups(shown, signal, of, [span, said, *asked]) or _close_ups(shown, signal, of, needles),
    }


def _close_ups(shown: Sample | Problem, signal: np.ndarray, of: Measured, spans: list[Any]) -> list[dict[str, Any]]:
    """Around the first few ranges that are too thin to see, in time order."""
    parts: list[tuple[int, int]] = []
    for start, stop in filter(None, spans):
        seen = any(first <= start and stop <= last for first, last in parts)
        if not seen and 0 <= start < stop <= min(len(signal), start + _THIN * len(signal)):
            room = max(1.5 * (stop - start), 5 * shown.rate)
            parts.append((max(0, int(start - room)), min(len(signal), int(stop + room))))
    return [trace(signal[first:last], shown.rate, first, of) for first, last in sorted(parts[:_CLOSE_UPS])]


def in_seconds(timeline: Sequence[Any], rate: float) -> list[list[Any]]:
    return [[activity, start / rate, stop / rate, bool(inserted)] for activity, start, stop, inserted in timeline]


def plot_excerpt(shown: Mapping[str, Any]) -> Figure:
    """The signal with its question and answers, under its timeline if it has one, and above any close-ups."""
    close_ups, timeline = shown.get("close_ups", []), shown.get("timeline")
    lines = [f"{shown['title']}{', stitched' * shown['stitched']}"] if timeline else []
    texts = {"Q": shown["question"], "A": shown.get("answer")}
    if "said" in shown:
        texts = {"Q": shown["question"], "Gold": shown.get("answer"), "Model": shown["said"] or "(nothing)"}
    lines += [fill(f"{who}: {text:.300}", 76) for who, text in texts.items() if text]
    figure, whole = new_figure(height=2.3 + 0.13 * len(lines) + 2 * bool(close_ups))
    grid = figure.add_gridspec(1 + bool(close_ups), len(close_ups) or 1)
    whole.set_subplotspec(grid[0, :])
    _draw_part(whole, shown).set_title("\n".join(lines))
    for index, traced in enumerate(close_ups):
        panel, middle = figure.add_subplot(grid[1, index]), (traced["start"] + traced["stop"]) / 2
        _draw_part(panel, {**shown, "signal": traced})
        panel.set(xlim=(traced["start"], traced["stop"]), xlabel=f"close-up {index + 1}", ylabel="")
        panel.ticklabel_format(axis="x", useOffset=False)
        panel.locator_params(axis="x", nbins=3)
        mark = {"ha": "center", "va": "top", "bbox": {"boxstyle": "circle,pad=0.15", "facecolor": "w"}}
        whole.text(middle, 0.98, index + 1, transform=whole.get_xaxis_transform(), **mark)
    if timeline:
        activity_legend(figure, shown["activities"], {segment[0] for segment in timeline})
    marks = {label: handle for handle, label in zip(*whole.get_legend_handles_labels(), strict=True)}
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=min(6, len(marks)))
    return figure


def _draw_part(panel: Any, shown: Mapping[str, Any]) -> Any:
    """Returns whichever is on top: the timeline's strip, or the panel."""
    draw_excerpt(panel, shown)
    if "timeline" not in shown:
        return panel
    draw_timeline(strip := panel.inset_axes((0, 1.04, 1, 0.12), sharex=panel), shown["timeline"], shown["activities"])
    return strip


def draw_excerpt(panel: Any, shown: Mapping[str, Any]) -> None:
    draw_trace(panel, shown["signal"])
    for _, start, stop, _ in (segment for segment in shown.get("timeline", ()) if segment[3]):
        panel.axvspan(start, stop, color="0.9", zorder=0, label="needle")
    if shown.get("span"):
        label = "gold answer" if "said" in shown else "answer"
        panel.axvspan(*shown["span"], fill=False, color="k", linestyle="--", label=label)
    if shown.get("said_span"):
        panel.axvspan(*shown["said_span"], 0.04, 0.96, fill=False, color="#e7298a", label="model's answer")
    panel.set(xlabel=f"seconds after {shown['start']}", xlim=(0, shown["seconds"]))


def draw_trace(panel: Any, traced: Mapping[str, Any], **line: Any) -> None:
    for name, colour, *bounds in zip(traced.get("channels", "xyz"), cycle(_CHANNELS), *traced["values"], strict=False):
        seconds, style = (
            np.linspace(traced["start"], traced["stop"], len(bounds[0])),
            {"color": colour, "label": name} | line,
        )
        if len(bounds) == 1:
            panel.plot(seconds, *bounds, **{"linewidth": 0.6} | style)
        else:
            panel.fill_between(seconds, *bounds, **{"alpha": 0.55, "linewidth": 0.3} | style)
    panel.margins(x=0)
    panel.set_ylabel(traced.get("units", "g"))


def draw_timeline(strip: Any, timeline: Sequence[Sequence[Any]], activities: Sequence[str]) -> None:
    colours = activity_colours(activities)
    for activity, start, stop, _ in timeline:
        strip.axvspan(start, stop, color=colours[activity], linewidth=0)
    strip.axis("off")


def activity_colours(activities: Sequence[str]) -> dict[str | None, Any]:
    colours = _ACTIVITIES if len(activities) <= len(_ACTIVITIES) else sns.color_palette("husl", len(activities))
    return {**dict(zip(activities, colours, strict=False)), None: "0.93"}


def activity_legend(figure: Figure, activities: Sequence[str], present: Collection[str | None]) -> None:
    colours = activity_colours(activities).items()
    handles = [
        plt.Rectangle((0, 0), 1, 1, color=colour, label=name or "unlabelled")
        for name, colour in colours
        if name in present
    ]
    figure.legend(handles=handles, loc="outside right upper")
