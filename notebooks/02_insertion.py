# %% [markdown]
# # 2. Hiding a needle
#
# **How is one activity put inside another, and can the join be seen?** The needle is moved to the level of its
# background, and faded in. The paper's detector cannot see the join, but better ones can. In short windows a more
# careful insertion is harder to find, though it is not invisible.
#
# *Running time on one core: about a minute for `quick` and 3 for `laptop`.*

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
import numpy as np
import pandas as pd

import tsh
from tsh import excerpts, plots
from tsh.analysis.published import published_facts
from tsh.run import open_run
from tsh.tables import length_name, listed, percent, show, wide

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("02_insertion")

# %% [markdown]
# ## A background and a needle
#
# A *needle* is a short crop of one bout, and its *background* is a longer window from elsewhere. To see the steps, we
# ask for a needle much longer than the benchmark's, and take one that is lively for its background. A sample's
# `recipe` says which rows of the cohort go where.

# %%
from tsh.haystack.recipe import join

cohort = run.cohort
easy = {"duration": [0.25, 0.3], "bouts": 1, "position": "middle"}
demo = tsh.generate(cohort, [5], ["counting"], {"train": 20}, run.settings.seed, difficulty=easy)
sample = max(demo, key=lambda s: s.signal.std(0).sum() - 2 * s.signal[: round(s.rate)].std(0).sum())

((position, pieces),) = sample.recipe.needles
background, needle = join(cohort, sample.recipe.background), join(cohort, pieces)
print(f"{len(needle)} rows of {sample.query['activity']} go to row {position} of {len(background)}")

# %% [markdown]
# ## Equation 1, by hand
#
# Pasted in as it is, the needle would give itself away by a jump at each end. So it is first moved, axis by axis,
# until its mean is that of the 500 rows around the place where it starts (the paper's appendix B.2):
#
# $$x' = x - \mu_\text{needle} + \mu_\text{target}$$

# %%
target = background[max(0, position - 250) : position + 250]
moved = needle - needle.mean(axis=0) + target.mean(axis=0)

# %% [markdown]
# Then it fades in and out along half a cosine, over a quarter of its length or 50 rows, whichever is less.

# %%
width = min(50, len(needle) // 4)
ramp = (1 - np.cos(np.linspace(0, np.pi, width))) / 2
weight = np.concatenate([ramp, np.ones(len(needle) - 2 * width), ramp[::-1]])[:, None]

place = slice(position, position + len(needle))
result = background.copy()
result[place] = weight * moved + (1 - weight) * background[place]

# %% [markdown]
# That is the whole method. The library adds one step. Some sensors write only multiples of a fixed step, their
# *grid*. A moved needle would fall between those steps and be found by that alone, so the result is rounded back to
# the grid. Up to that rounding, the two agree.

# %%
difference = np.abs(result - sample.signal).max()
assert difference <= (cohort.grid or 0) / 2 + 1e-5 * np.abs(result).max()
print(f"Grid: {cohort.grid or 'none'}. Largest difference from the library: {difference:.1e}")

# %%
steps = {"background": (background, 0), "result": (result, 0)}
steps |= {"needle": (needle, position), "moved": (moved, position)}
traces = {
    name: excerpts.trace(rows, cohort.rate, first, cohort) for name, (rows, first) in steps.items()
}
weights = np.pad(weight[:, 0], (position, len(background) - place.stop)).round(3)
run.save(traces | {"weight": list(weights), "of": sample.query["activity"]}, "excerpts/insertion")

# %% tags=["draw"]
steps = run.read("excerpts/insertion")
figure, panels = plots.new_figure(4, height=4.6, sharex=True, height_ratios=[2, 2, 1, 2])
for panel, name in (panels[0], "needle"), (panels[1], "moved"):
    excerpts.draw_trace(panel, steps["background"], alpha=0.3)
    excerpts.draw_trace(panel, steps[name], linewidth=1)
seconds = np.linspace(0, steps["result"]["stop"], len(steps["weight"]))
panels[2].plot(seconds, steps["weight"], color="0.2")
excerpts.draw_trace(panels[3], steps["result"])
panels[0].set(title="1. The needle as recorded, over the background (pale)")
panels[1].set(title="2. Its mean moved to the background's, channel by channel")
panels[2].set(title="3. Its weight, with a cosine ramp at each end", ylabel="weight")
panels[3].set(title="4. The result", xlabel="seconds")
figure.legend(*panels[3].get_legend_handles_labels(), loc="outside right upper")
run.save(steps, "insertion_steps")
run.save(figure, "insertion_steps", f"a needle of {steps['of']}")

# %% [markdown]
# Notice what step 2 costs. The needle's own levels are gone. For an accelerometer they were the posture, so a
# sitting needle and a standing one now differ only in how they tremble.
#
# ## A more careful insertion
#
# Those steps leave marks. The mean of 500 rows is not the level at the join, so the ramps must climb to it; and a
# blend of two signals is smoother than either. The method that we call `seamless` belongs to our stricter version of
# the benchmark, the [hardened preset](10_audit.ipynb). It changes two things:
#
# 1. It draws up to 32 crops, and takes the one whose own surroundings move most like the background's.
# 2. It averages nothing. It adds an offset that makes each end meet the background, and fades that offset out.
#
# Here is the second, by hand and from the library.

# %%
from tsh.haystack.recipe import insert_seamlessly

bent, span = moved.copy(), min(50, len(needle))
fade = np.linspace(1, 0, span)[:, None]
bent[:span] += fade * (background[place][0] - moved[0])
bent[-span:] += (1 - fade) * (background[place][-1] - moved[-1])

theirs = background.copy()
insert_seamlessly(theirs, needle, position, grid=None)
assert np.allclose(bent, theirs[place], atol=1e-5 * np.abs(bent).max())

# %% [markdown]
# ## Can a classifier see the join?
#
# This is the paper's own check (appendix B.3), with harder detectors added. Half of the windows are left alone. The
# other half get a needle of the *same* activity from another person, 2 to 8% of the window long, so that only the
# insertion differs. Each detector is trained anew for each method and length, and is scored on other people. An AUC
# of 0.5 is a coin toss, and 1 is perfect.
#
# | Detector | What it reads |
# |---|---|
# | flattened | the paper's: XGBoost (100 trees of depth 6) on the raw rows, for up to 3 s and 500 test windows |
# | grid | the share of values off the sensor's grid, if there is one |
# | energy | XGBoost on how far the loudest and stillest stretches stand out, wherever they lie |
# | convolutional | a small network, taught which rows lie in a needle |
#
# A detector that finds nothing may just be broken, so there are two *controls* that it must find: a needle `pasted`
# in as it is, and the paper's insertion left `unrounded`. `run.compute` calls a function and keeps its table, so this
# cell is slow only once.

# %%
from tsh.analysis.insertion import detection, detector_scores, draws

plan, seed = run.settings.insertion, run.settings.seed
scores = run.compute(detector_scores, cohort, plan.contexts, plan.train, plan.test, seed)
aucs = run.save(detection(scores, plan.train), "insertion")

# %% tags=["draw"]
aucs = run.read("insertion")
found = aucs[aucs.status == "ok"]
lengths, detectors = sorted(set(aucs.context_seconds)), list(aucs.detector.unique())
controls = found[~found.method.isin(["paper", "seamless"])]
SHADES = ["k", "0.6", "#56b4e9", "#cc6677"]  # none is a model's


def draw_aucs(panel, rows, column, places):
    for detector, own in rows.groupby("detector"):
        index = detectors.index(detector)
        x = own[column].map(places.index) + 0.12 * index - 0.18
        look = {"fmt": "osD^"[index], "color": SHADES[index], "label": detector}
        plots.errorbar(panel, x, own.auc, own.ci_low, own.ci_high, scale=1, **look)
    panel.axhline(0.5, color="0.5", linestyle=":", label="chance")
    panel.set_xticks(range(len(places)), places if column == "method" else map(length_name, places))
    panel.set(xlim=(-0.6, max(1, len(places)) - 0.4), ylim=(min(0.35, found.ci_low.min()), 1.03))


# %% tags=["draw"]
figure, panels = plots.new_figure(1, 3, 2.4, sharey=True, width_ratios=[3, 3, 2])
for panel, method in (panels[0], "paper"), (panels[1], "seamless"):
    draw_aucs(panel, found[found.method == method], "context_seconds", lengths)
    panel.set_title(f"{method.title()} insertion")
draw_aucs(panels[2], controls, "method", list(controls.method.unique()))
panels[2].set_title(f"Controls, at {length_name(lengths[0])}")

published = pd.DataFrame(published_facts()["insertion"]).query("context_seconds in @lengths")
x = published.context_seconds.map(lengths.index) - 0.32
panels[0].plot(x, published.auc, "kx", label="flattened, published (Capture-24)")
panels[0].set_ylabel("AUC, with 95% intervals")
plots.legend_below(figure, columns=6)
run.save(found, "insertion_auc")
run.save(figure, "insertion_auc", f"{run.settings.insertion.train:,} training windows a point")

# %% [markdown]
# Each feature of the paper's detector is one row at one position, so what it learns of a join at one place is no use
# at another. An AUC near chance shows that *a* detector fails, and no more; that holds for ours too. Wherever an
# interval lies above 0.5, that insertion has been found.

# %% tags=["draw"]
texts = [
    (r.method, r.detector, r.context_seconds, f"{r.auc:.2f} ({r.ci_low:.2f}–{r.ci_high:.2f})")
    for r in found.itertuples()
]
show(wide(texts, "Insertion", "Detector"))

# %% [markdown]
# ## Is the needle still itself?
#
# An insertion could hide a needle by erasing it. So we put needles into backgrounds of *another* activity, as the
# benchmark does, cut them out again at their true ends, and train trees to name them. `recorded` needles were never
# inserted, and keep their levels.

# %%
from tsh.haystack.pool import Redraw
from tsh.haystack.recipe import Recipe, build_signal


def cut_out(draw, method):
    for _ in range(200):
        activity, host = draw.activities(2)
        (needle,) = draw.needles([activity])
        try:
            background = draw.pool.crop(draw.rng, host, draw.n)
        except Redraw:  # this activity has no bout as long as the window
            continue
        pieces = draw.crop(needle, background, method)
        if method == "recorded":
            return join(draw.pool.cohort, pieces), activity
        recipe = Recipe(background, [(needle.start, pieces)], method)
        return build_signal(draw.pool.cohort, recipe)[needle.start : needle.stop], activity
    raise Redraw("no bout of the split is that long")


# %% [markdown]
# The trees learn from the training people and are scored on the test people. The table gives the percent of needles
# that they name rightly.

# %%
from itertools import product

from xgboost import XGBClassifier

from tsh.benchmark.summary import wilson
from tsh.models.classifiers import features

TREES = {"n_estimators": 40, "max_depth": 5, "max_bin": 64, "colsample_bytree": 0.4}


def needles_of(cohort, split, seconds, count, seed, method):
    cut = [cut_out(draw, method) for draw in draws(cohort, split, seconds, count, seed)]
    return np.stack([features(rows, cohort.rate) for rows, _ in cut]), [name for _, name in cut]


def recognition(cohort, contexts, count, seed):
    rows = []
    for seconds, method in product(contexts, ["recorded", "paper", "seamless"]):
        try:
            known, names = needles_of(cohort, "train", seconds, count, seed, method)
            unseen, truth = needles_of(cohort, "test", seconds, count, seed, method)
        except Redraw as reason:
            rows.append((method, seconds, *[np.nan] * 4, f"infeasible: {reason}"))
            continue
        classes, codes = np.unique(names, return_inverse=True)
        trees = XGBClassifier(**TREES, random_state=0).fit(known, codes)
        accuracy = np.mean(classes[trees.predict(unseen)] == truth)
        rows.append((method, seconds, count, accuracy, *wilson(accuracy, count), "ok"))
    columns = ["method", "context_seconds", "n", "accuracy", "ci_low", "ci_high", "status"]
    return pd.DataFrame(rows, columns=columns)


naming = run.compute(recognition, cohort, plan.naming_contexts, plan.train, seed)
naming = run.save(naming, "naming")

# %% tags=["draw"]
naming, texts = run.read("naming"), []
for r in naming.itertuples():
    text = percent(r.accuracy, r.ci_low, r.ci_high) if r.status == "ok" else r.status
    texts.append((r.method, "", r.context_seconds, text))
show(run.save(wide(texts, "Needle", "Score").drop(columns="Score"), "naming_text"))

# %% [markdown]
# ## What we found


# %% tags=["draw"]
def best(rows):
    rows = rows.sort_values(["context_seconds", "auc"]).groupby("context_seconds").tail(1)
    return listed(
        f"{r.auc:.2f} ({r.ci_low:.2f} to {r.ci_high:.2f}) at {r.context_seconds:g} s"
        for r in rows.itertuples()
    )


paper, seamless = found[found.method == "paper"], found[found.method == "seamless"]
named = naming.pivot(index="context_seconds", columns="method", values="accuracy").dropna()
sentences = {
    "On the paper's insertion, its own detector has an AUC of {}.": best(
        paper[paper.detector == "flattened"]
    ),
    "Our strongest has {}.": best(paper),
    "On the seamless insertion the strongest has {}.": best(seamless),
    "The share of needles named rightly as recorded, after the paper's insertion and after "
    "the seamless one is {}.": "; ".join(
        f"{r.recorded:.1%}, {r.paper:.1%} and {r.seamless:.1%} at {r.Index:g} s"
        for r in named.itertuples()
    ),
}
finding = " ".join(text.format(value) for text, value in sentences.items() if value)
run.conclude("insertion", finding or "This run has no score to report.")

# %% [markdown]
# ## Exercises
#
# 1. Change `"duration": [0.25, 0.3]` to `"duration": [0.02, 0.08]`, the benchmark's own range. Could you find that
#    needle by eye in the last panel?
# 2. Change `plan.naming_contexts,` to `[2, 30],`. A needle is a share of its window: how much easier is it to name in
#    the longer one?
#
# Next: [3. Ten tasks](03_tasks.ipynb), on the path *the paper reproduced*.
