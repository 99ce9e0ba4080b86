# %% [markdown]
# # 10. An audit of the benchmark
#
# **How much can be scored without solving a task, and how much can be solved at all?** Knowing only where the needles
# are and what surrounds them, and not what they are, answers a large share of the paper's questions. A *hardened*
# preset closes most of those shortcuts. At the other end, the shortest needles are too brief to name reliably. This
# goes beyond the paper.
#
# *Running time on one core: half a minute for `quick` and about 2 minutes for `laptop`, and more if
# [notebook 9](09_segmenter.ipynb) has not yet trained its segmenters.*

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
import pandas as pd
import seaborn as sns

import tsh
from tsh import plots, tables
from tsh.run import open_run
from tsh.tables import percent, show, task_name, wide

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("10_audit")

# %% [markdown]
# ## One shortcut, by hand
#
# In the paper's counting task, every needle is a bout of the activity that is asked about. So a model that notices
# insertions, and cannot tell one activity from another, gets it right. We cheat to show it: our "model" counts the
# inserted segments of the true timeline.


# %%
simulated = tsh.load_cohort("simulated", participants=12, hours=0.5)


def score_of_counting_insertions(preset):
    bench = tsh.generate(simulated, [10], ["counting"], {"test": 100}, preset=preset)

    def count_insertions(problems):
        return [str(sum(s.inserted for s in bench[p.id].timeline)) for p in problems]

    return tsh.evaluate(count_insertions, bench).correct.mean()


by_hand = {name: score_of_counting_insertions(name) for name in ("paper", "hardened")}
print(
    f"paper: {by_hand['paper']:.0%}; hardened: {by_hand['hardened']:.0%}, of 100 simulated samples"
)

# %% [markdown]
# ## The hardened preset
#
# `preset="hardened"` closes that shortcut by filling every sample of counting and comparison up to six needles with
# distractors. It also inserts by the `seamless` method of [notebook 2](02_insertion.ipynb), and keeps a quarter of the
# wordings for the test split. Multi-hop gets bouts `beyond` the answer and on the `opposite` side. State query gets
# more states, with distractors in them.

# %%
hardened = run.benchmark(preset="hardened", sizes={"test": 1})
show(run.save(tables.difficulty_table(hardened), "hardened_difficulty"))

# %% [markdown]
# ## The floor
#
# To find such shortcuts without guessing them, we train a forest for each task and length on one *view* of the
# training samples. No view holds the signal, or the activity of any needle.
#
# | View | What it is given |
# |---|---|
# | constant | nothing: it is the one answer most often right in training |
# | question | the question and the clock |
# | background | those, and the background's true labels |
# | count | the question, and the number of needles |
# | random needle | the needles' places; it answers with one at random, or with the background's label under it |
# | positions | the same, and it learns which needle to pick |
#
# Scores are lenient: a Yes to an anomaly need not name it. Each view's gain over the constant is paired by sample,
# and the task `mean` pools all tasks of a length.

# %%
from tsh.analysis.audit import audit, audit_results

sizes = dict.fromkeys(("train", "test"), run.settings.audit_samples)
audits = {
    name: audit_results(run.compute(audit, run.benchmark(preset=name, sizes=sizes)))
    for name in ("paper", "hardened")
}
audited = run.save(pd.concat(audits, names=["preset"]).reset_index("preset"), "audit")

# %% tags=["draw"]
audited = run.read("audit")
figure, panels = plots.new_figure(1, 2, 3.4, sharey=True)
for panel, (name, own) in zip(panels, audited.groupby("preset", sort=False), strict=True):
    cells = 100 * own.pivot_table("accuracy", "task", "view", sort=False)
    cells = cells.rename(index=task_name)
    gains = cells.sub(cells["constant"], axis=0)
    look = {"fmt": ".0f", "cmap": "Oranges", "cbar": False, "yticklabels": True}
    sns.heatmap(gains, vmin=0, vmax=80, annot=cells, ax=panel, **look)
    panel.set(title=f"Preset: {name}\n% right; shade: gain on the constant", xlabel="", ylabel="")
    panel.tick_params(length=0, rotation=0)
    panel.set_xticks(panel.get_xticks(), cells.columns, rotation=30, ha="right")
run.save(figure, "audit", f"{run.settings.audit_samples:,} test samples a cell; mean over lengths")

# %% [markdown]
# A shaded cell is a shortcut. The `count` view should have found ours in the counting row:

# %%
forest = audited.query("task == 'counting' and view == 'count'").groupby("preset").accuracy.mean()
for name in forest.index:
    print(f"{name}: the forest scores {forest[name]:.0%}, and our rule {by_hand[name]:.0%}")

# %% [markdown]
# Here is the mean over tasks at each length: the constant's accuracy in percent, and each view's gain over it in
# points, paired by sample, with 95% intervals.

# %% tags=["draw"]
texts = []
for r in audited[audited.task == "mean"].itertuples():
    if r.view == "constant":
        texts.append(
            (r.preset, r.view, r.context_seconds, percent(r.accuracy, r.ci_low, r.ci_high))
        )
    else:
        gain = f"{100 * r.gain:.1f} ± {100 * (r.gain_high - r.gain):.1f}".replace("-", "−")
        texts.append((r.preset, f"gain: {r.view}", r.context_seconds, gain))
show(run.save(wide(texts, "Preset", "View"), "audit_means"))

# %% [markdown]
# Some of what positions gain cannot be designed away: the longest needle is a good guess at the longest bout, and the
# third after something is never the first. Their gain in state query is not from positions alone, since that view
# also knows the background's label under each needle.
#
# ## The ceiling
#
# Suppose that a needle's boundaries were given. Could its activity be told? We ask the segmenter's network, which
# also sees the rest of the window. At 2.56 s the shortest needles are a few rows. The lines split the needles by
# their own regime and their background's. This is the ceiling of one small model, and a better one may pass it.

# %%
from tsh.analysis.segmentation import fate_shares, needle_fates, segment_test_samples

named = {}
for name in run.settings.segment:
    bench = run.benchmark(preset=name)
    segmenter = run.fit(run.settings.segmenter_name(name), run.settings.segmenter, bench)
    found = run.compute(segment_test_samples, segmenter, bench)
    named[name] = fate_shares(needle_fates(bench, found))
if named:
    named = pd.concat(named, names=["preset"]).reset_index("preset")
    run.save(named.assign(chance=1 / len(run.cohort.activities)), "ceiling")

# %% tags=["draw"]
if run.settings.segment:
    named = run.read("ceiling")
    figure, panels = plots.new_figure(1, named.preset.nunique(), 2.9, sharey=True, squeeze=False)
    for panel, (name, own) in zip(panels.flat, named.groupby("preset", sort=False), strict=True):
        pairs = own.sort_values(["regimes", "context_seconds"]).groupby("regimes")
        for colour, (regimes, r) in zip(sns.color_palette("Set2"), pairs, strict=False):
            line = {"color": "k" if regimes == "all" else colour, "marker": "o", "label": regimes}
            plots.errorbar(panel, r.context_seconds, r.named, r.named_low, r.named_high, **line)
        panel.axhline(100 * own.chance.iloc[0], color="0.5", linestyle=":", label="chance")
        plots.length_axis(panel, own.context_seconds)
        panel.set(title=f"Preset: {name}", ylabel="needles named rightly (%)", ylim=(0, 103))
    legend = {"loc": "outside lower center", "ncols": 3, "title": "needle in background"}
    figure.legend(*panels[0, 0].get_legend_handles_labels(), **legend)
    run.save(figure, "ceiling", f"{named.n.min():,} to {named.n.max():,} needles a point")

# %% [markdown]
# ## What we found

# %% tags=["draw"]
shortcuts, sentences = ["question", "background", "count"], []
for name, own in audited.groupby("preset", sort=False):
    gains = 100 * own.pivot_table("gain", "task", "view")
    mean, cells = gains.loc["mean"], gains.drop("mean")[shortcuts].stack()
    best, (task, view) = mean[shortcuts].idxmax(), cells.idxmax()
    sentences.append(
        f"On the {name} preset, the best view without positions ({best}) gains {mean[best]:.1f} "
        "points on the best constant answer, on average over tasks and lengths; the largest gain "
        f"in one task is {cells.max():.1f} ({view}, in {task_name(task).lower()}). Knowing the "
        f"needles' positions, and the background's label under each, gains {mean['positions']:.1f}, "
        f"against {mean['random needle']:.1f} for picking one at random."
    )
run.conclude("audit", " ".join(sentences))

# %% [markdown]
# ## Exercises
#
# 1. Change `{"test": 100}, preset=preset)` to `{"test": 100}, preset=preset, difficulty={"distractors": [0, 2]})`.
#    How much of the shortcut do a few distractors remove from the paper's preset?
# 2. Change `run.benchmark(preset=name, sizes=sizes)` to `run.benchmark(preset=name, sizes=sizes, contexts=[30])`. Do
#    the shortcuts depend on the length?
#
# Next: [14. Anchoring](14_anchoring.ipynb), on the path *beyond the paper*.
