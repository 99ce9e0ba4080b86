# %% [markdown]
# # 9. Segment, then reason
#
# **Can a model keep temporal detail without quadratic cost, as the paper's conclusion asks?** Yes, if it does nothing
# but write the timeline, and something else answers from it. This goes beyond the paper, and it is no fair rival to
# the paper's models: it learns from a label for every frame, knows our question wordings, and answers with our
# solver.
#
# *Running time on one core: about 2 minutes for `quick` and 30 for `laptop`. A second time takes seconds.*

# %% tags=["parameters"]
profile = "quick"  # smoke, quick, laptop or full
dataset = None  # simulated, selfback, capture24, wisdm, csv or saved; None keeps the profile's
data = None  # its zip, folder or file; or a cohort
contexts = None  # seconds, such as [30, 300]
settings = None  # a YAML file, or a dict, that overrides the profile
from_run = None  # score that run's checkpoints, and train nothing
run = None  # names the output folders
preset = None  # paper or hardened
model = None  # a model of your own, as module:function

# %% tags=["draw"]
from dataclasses import replace

import numpy as np
import pandas as pd

from tsh import excerpts, plots, tables
from tsh.analysis.retrieval import task_means
from tsh.analysis.segmentation import FATES, fate_shares, needle_fates
from tsh.run import open_run
from tsh.tables import length_name, percent, show, task_name, wide

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("09_segmenter")

# %% [markdown]
# ## Frames
#
# A needle's length is a share of its window, so a fixed number of *frames* resolves it at any context length. The
# simplest thing to measure in a frame is how much the signal moves there.

# %%
sample = tables.example(run.bench, "counting", near=100)
signal, frames = sample.signal, 64
steps = np.abs(np.diff(signal, axis=0, prepend=signal[:1])).sum(axis=1)
movement = np.log([part.mean() + 1e-3 for part in np.array_split(steps, min(frames, len(steps)))])

figure, (strip, above, below) = plots.new_figure(
    3, height=3.2, sharex=True, height_ratios=[1, 6, 6]
)
shown = excerpts.excerpt(sample)
excerpts.draw_timeline(strip, shown["timeline"], shown["activities"])
excerpts.draw_trace(above, shown["signal"])
below.stairs(movement, np.linspace(0, shown["seconds"], len(movement) + 1), baseline=None)
below.set(xlabel=f"seconds ({run.data_label})", ylabel="log movement")
excerpts.activity_legend(figure, shown["activities"], {s.activity for s in sample.timeline})

# %% [markdown]
# The real segmenter measures more in each frame: its level, the size of its changes at several time scales, and a
# spectrum. A small U-Net turns those into the *odds* that a needle of each activity starts at one frame and stops at
# another, and labels what lies under the needles.
#
# A U-Net halves the frames four times, to see far, and doubles them again, adding back what it saw at each scale. The
# odds of a needle multiply its scores for starting at the first frame, going on through each, and ending at the last.

# %%
from inspect import getsource

from IPython.display import Code

from tsh.models.segmenter.network import Segmenter

Code(getsource(Segmenter.label), language="python")

# %% [markdown]
# ## From odds to a layout
#
# A *layout* is a set of needles that do not overlap, and its odds are the product of theirs. Counting needs the total
# odds of all layouts with one needle, with two, and so on. On seven frames we can list them all. The library gets the
# same total by dynamic programming, in time that grows only linearly with the frames.

# %%
from itertools import combinations, pairwise

from tsh.models.segmenter.layouts import Layouts

count, longest = 2, 3
odds = np.random.default_rng(0).random((8, longest))  # by a needle's stop, longest first
spans = [(start, stop) for start, stop in combinations(range(8), 2) if stop - start <= longest]
layouts = [
    layout
    for layout in combinations(spans, count)
    if all(one[1] <= following[0] for one, following in pairwise(layout))
]
total = sum(np.prod([odds[b, longest - (b - a)] for a, b in layout]) for layout in layouts)

assert np.isclose(np.log(total), Layouts({"needle": odds}).log_total(("needle",) * count))
print(f"{len(layouts)} layouts of {count} needles, with total odds {total:.2f}")

# %% [markdown]
# A layout's probability is its odds over that total. Training raises the probability of the true layout, and adds a
# cross-entropy for each needle's activity and for the background.
#
# ## From layouts to an answer
#
# The likeliest layout need not give the likeliest answer. So we draw many by their probability, solve each, and let
# them vote. Here the question is where the first needle starts.

# %%
chances = [np.prod([odds[b, longest - (b - a)] for a, b in layout]) / total for layout in layouts]
drawn = np.random.default_rng(0).choice(len(layouts), size=64, p=chances)
votes = pd.Series([layouts[index][0][0] for index in drawn]).value_counts()
print(f"Frame {votes.idxmax()} wins, with {votes.max()} of 64 votes.")

# %% [markdown]
# ## The real run
#
# We train one segmenter for each *preset* in the setting `segment`: the paper's construction, and the hardened one of
# [notebook 10](10_audit.ipynb). It goes through the same `run.fit` as the language models.

# %%
presets = run.settings.segment or [run.settings.preset]
benches = {name: run.benchmark(preset=name) for name in presets}


def fit(name):
    return run.fit(run.settings.segmenter_name(name), run.settings.segmenter, benches[name])


segmenters = {name: fit(name) for name in presets}
histories = {name: one.history for name, one in segmenters.items()}
run.save({"size": segmenters[presets[0]].size, "histories": histories}, "segmenter_learning")

# %% tags=["draw"]
learning = run.read("segmenter_learning")
curves = {
    f"segmenter-{name}".removesuffix("-paper"): own for name, own in learning["histories"].items()
}
run.save(plots.plot_learning(curves), "segmenter_learning", learning["size"])

# %% [markdown]
# ## Predicted against true
#
# Here is the likeliest timeline, chosen without knowing the question, for the first test sample of each length. None
# was picked by eye.

# %%
from tsh.analysis.segmentation import read_timelines, segment_test_samples

found = {
    name: run.compute(segment_test_samples, segmenters[name], benches[name]) for name in presets
}

bench, predicted = benches[presets[0]], read_timelines(found[presets[0]])
firsts = bench.rows_of("test").sort_values(["context_seconds", "id"])
pairs = [
    excerpts.excerpt(bench[r.id])
    | {"predicted": excerpts.in_seconds(predicted[r.id], run.cohort.rate)}
    for r in firsts.drop_duplicates("context_seconds").itertuples()
]
run.save(pairs, "excerpts/segmenter")

# %% tags=["draw"]
pairs = run.read("excerpts/segmenter")
heights = {"height": 1.3 * len(pairs) + 0.3, "height_ratios": [1, 1, 4] * len(pairs)}
figure, panels = plots.new_figure(3 * len(pairs), **heights)
for (true, guessed, panel), one in zip(panels.reshape(-1, 3), pairs, strict=True):
    for strip, key, name in (true, "timeline", "true"), (guessed, "predicted", "predicted"):
        strip.sharex(panel)
        excerpts.draw_timeline(strip, one[key], one["activities"])
        strip.text(-0.01, 0.5, name, ha="right", va="center", transform=strip.transAxes)
    excerpts.draw_trace(panel, one["signal"])
    true.set_title(length_name(one["seconds"]) + (", stitched" if one["stitched"] else ""))
    panel.set(xlim=(0, one["seconds"]))
panels[-1].set_xlabel("seconds")
present = {segment[0] for one in pairs for segment in one["timeline"] + one["predicted"]}
excerpts.activity_legend(figure, pairs[0]["activities"], present)
note = f"{next(iter(learning['histories']))} preset; {learning['size']}"
run.save(pairs, "segmenter_timelines")
run.save(figure, "segmenter_timelines", note)

# %% [markdown]
# ## Two ways to answer
#
# Both are given a problem, and never the true timeline or query.
#
# - `segmenter` **recognises our question wordings**, and would not understand others. It draws many timelines that
#   fit the signal, the question, and the way that the task laid out its needles in training. The solver answers each,
#   and the answer that suits most of them wins. Where a preset has a shortcut, this model learns it. The shuffled
#   control loses the needles' places too, so it cannot show what that is worth; [notebook 10](10_audit.ipynb) does.
# - `segmenter-lm` is the untagged oracle's language model, unchanged, reading the one likeliest timeline. It has only
#   ever seen true timelines, so a missed needle leaves it with a question that has no answer. Its shuffled control
#   reads the timeline that was predicted from another sample's signal. It is scored only if
#   [notebook 7](07_oracle.ipynb) has trained that oracle.

# %%
from tsh.run.scores import joined

own_preset = run.settings.preset
parts = [run.score("segmenter", segmenters[name], benches[name]) for name in presets]
reader = "oracle-untagged", run.settings.model("oracle-untagged")
wanted = own_preset in presets and "oracle-untagged" in run.settings.train
if wanted and run.is_fitted(*reader):
    oracle = replace(run.fit(*reader), timelines=read_timelines(found[own_preset]))
    parts.append(run.score("segmenter-lm", oracle))
elif wanted:
    print("segmenter-lm is left out: it needs the untagged oracle, which notebook 7 trains.")
run.save(joined(parts), "segmenter")
run.save(run.baselines(), "baselines")
blind = joined([run.baselines(benches[name], ["blind"]) for name in presets])
blind = run.save(blind.rows, "segmenter_blind")

# %% tags=["draw"]
rows = run.read("retrieval/segmenter", "segmenter_blind")
figure, panels = plots.new_figure(1, rows.preset.nunique(), 2.8, sharey=True, squeeze=False)
texts = []
for panel, (name, own) in zip(panels.flat, rows.groupby("preset", sort=False), strict=True):
    plots.draw_means(panel, own)
    panel.set_title(f"Preset: {name}")
    for r in task_means(own).itertuples():
        texts.append((r.model, name, r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high)))
plots.legend_below(figure)
run.save(rows.groupby("preset").apply(task_means).reset_index("preset"), "segmenter")
run.save(figure, "segmenter", tables.results_note(rows))

# %% [markdown]
# Longer windows have longer needles, which are easier to name, so these lines tend to rise. On the paper's preset the
# network can read the marks that insertion leaves, and can use the shortcuts. The hardened preset weakens the
# shortcuts, and in short windows the marks, so its score is the more cautious one. Here are the means, and then each
# task, in percent with 95% intervals.

# %% tags=["draw"]
show(run.save(wide(texts, "Model", "Preset"), "segmenter_means"))

# %% tags=["draw"]
texts = [
    (r.preset, task_name(r.task), r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high))
    for r in rows.query("model == 'segmenter' and status == 'ok'").itertuples()
]
show(run.save(wide(texts, "Preset", "Task"), "segmenter_tasks"))

# %% [markdown]
# ## What goes wrong
#
# Each true needle is matched to the predicted needle that overlaps it best. It is *missed* if there is none.
# Otherwise it may have the *wrong activity*, or the right one with *wrong boundaries*: they share less than half of
# what the two cover together.

# %%
errors = {name: fate_shares(needle_fates(benches[name], found[name])) for name in presets}
errors = run.save(pd.concat(errors, names=["preset"]).reset_index("preset"), "segmenter_errors")

# %% tags=["draw"]
errors = run.read("segmenter_errors")
groups = errors.query("regimes == 'all'").groupby("preset", sort=False)
figure, panels = plots.new_figure(1, len(groups), 2.4, sharey=True, squeeze=False)
colours = ["#117733", "#88ccaa", "#cc6677", "0.75"]
for panel, (name, own) in zip(panels.flat, groups, strict=True):
    shares = 100 * own.set_index("context_seconds").sort_index()[list(FATES)]
    bars = {"stacked": True, "color": colours, "legend": False, "rot": 0, "width": 0.8}
    shares.rename(index=length_name).plot.bar(ax=panel, **bars)
    panel.set(title=f"Preset: {name}", xlabel="context", ylabel="true needles (%)")
plots.legend_below(figure)
run.save(figure, "segmenter_errors", rows.model_size.fillna("").iloc[0])

# %% [markdown]
# The same by regime, at one length. Insertion removes a needle's levels, so a still needle in a still background
# leaves little to find.

# %% tags=["draw"]
at_length = errors[errors.context_seconds == errors.context_seconds.min()]
show(at_length[["preset", "context_seconds", "regimes", "n", *FATES]], percent=FATES)

# %% [markdown]
# ## What we found

# %% tags=["draw"]
controls = rows.model.str.fullmatch("blind|.*-shuffled")
floors = [
    f"{name} is right on {tables.pooled(own)} of the {preset_name} preset"
    for (name, preset_name), own in rows[controls].groupby(["model", "preset"], sort=False)
]
run.conclude(
    "segmenter", f"{tables.accuracies(rows[~controls])} Of the controls, {'; '.join(floors)}."
)

# %% [markdown]
# ## Exercises
#
# 1. Change `sample.signal, 64` to `sample.signal, 16`. The shortest needle is 2% of the window: how many frames does
#    it take to see one?
# 2. Change `errors.context_seconds.min()` to `errors.context_seconds.max()`. Which kind of error is left when needles
#    are long?
#
# Next: [10. An audit of the benchmark](10_audit.ipynb), on the path *beyond the paper*.
