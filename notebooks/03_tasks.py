# %% [markdown]
# # 3. Ten tasks
#
# **What is a model asked, and how do we know that the gold answer is right?** A task places needles, asks about them,
# and has a solver that answers from the finished timeline. No answer is remembered from the construction. We build
# one question by hand, meet the paper's ten tasks, and add an eleventh.
#
# *Running time on one core: under a minute for `quick`, and about one for `laptop`.*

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
from textwrap import fill

import pandas as pd

import tsh
from tsh import excerpts, plots, tables
from tsh.analysis.retrieval import task_means
from tsh.run import open_run
from tsh.tables import length_name, listed, show, task_name

run = open_run(profile, dataset, data, contexts, settings, from_run, run, preset, model)
run.show("03_tasks")

# %% [markdown]
# ## One question, from recipe to gold
#
# A sample is stored as a *recipe*: a few numbers that say which rows of the cohort go where. Its signal is built when
# someone asks for it, so a two-hour sample is no dearer to make than a two-second one.

# %%
bench, cohort = run.bench, run.cohort
few = {"distractors": [0, 2]}
sample = tsh.generate(cohort, [10], ["localization"], {"train": 1}, difficulty=few)[0]
print("background rows:", sample.recipe.background)
for position, pieces in sample.recipe.needles:
    print(f"needle rows:     {pieces}, placed at row {position}")

# %% [markdown]
# The labels follow the rows. We give every row of the window the label of its background, write each needle's label
# over its place, and join equal neighbours. That is the sample's *timeline*.

# %%
from itertools import groupby

from tsh.haystack.timeline import run_at


def labels_of_rows(pieces):
    return [run_at(cohort, row).activity for start, stop in pieces for row in range(start, stop)]


labels = labels_of_rows(sample.recipe.background)
for position, pieces in sample.recipe.needles:
    needle = labels_of_rows(pieces)
    labels[position : position + len(needle)] = needle

timeline, row = [], 0
for activity, rows in groupby(labels):
    timeline.append((activity, row, row := row + len(list(rows))))
assert timeline == [(s.activity, s.start, s.stop) for s in sample.timeline]
timeline

# %% [markdown]
# The *query* says what is asked, and one of twenty *wordings* turns it into a question. The solver of localization
# looks for the only bout of that activity. Had it found two, the sample would have been drawn again.

# %%
(bout,) = [(start, stop) for name, start, stop in timeline if name == sample.query["activity"]]
gold = sample.scene.clock.span(*bout)
assert sample.answer.lower() == f"{gold}.".lower()
print(sample.query, sample.question, gold, sep="\n")

# %% [markdown]
# Where did the recipe come from? A task's `place` function draws it, with a `draw` object that holds the random
# numbers and one split's recordings. This is all that localization does:

# %%
from inspect import getsource

from IPython.display import Code

Code(getsource(sample.definition.place), language="python")

# %% [markdown]
# `draw.background` takes a window that is at least 60% labelled and does not hold the activity. `draw.mingle` puts
# the distractors in at random. `draw.needles` draws each length, sets aside the gaps and margins, and shares the rest
# out at random, so that a needle's place tells nothing. For three needles in 1,000 rows:

# %%
import numpy as np

rng, gap = np.random.default_rng(0), 20  # 2% between needles, and at each end
lengths = rng.integers(20, 101, size=3)  # 2 to 10%
spare = np.sort(rng.integers(0, 1000 - lengths.sum() - 4 * gap + 1, size=3))
stops = spare + (gap + lengths).cumsum()
print("needles at rows", *(f"{start}-{stop}" for start, stop in np.c_[stops - lengths, stops]))

# %% [markdown]
# The other nine tasks are built from the same parts, and each is a short file in `tsh/tasks/`. The same steps, for one
# of this run's longest samples, are our version of the paper's Figure 1.

# %%
from tsh.haystack.recipe import join
from tsh.haystack.timeline import labels_of

long = tables.example(bench, "localization", near=3600)
recipe, rate = long.recipe, long.rate
parts = {
    "background": excerpts.trace(join(cohort, recipe.background), rate, of=cohort),
    "labels": excerpts.in_seconds(labels_of(cohort, recipe.background), rate),
    "needles": [
        excerpts.trace(join(cohort, rows), rate, first, cohort) for first, rows in recipe.needles
    ],
    "rationale": long.rationale,
}
run.save(excerpts.excerpt(long) | parts, "excerpts/construction")

# %% tags=["draw"]
made = run.read("excerpts/construction")
figure, panels = plots.new_figure(6, height=6, height_ratios=[1, 6, 6, 1, 6, 4.5])
for panel in panels[1:5]:
    panel.sharex(panels[0])
excerpts.draw_timeline(panels[0], made["labels"], made["activities"])
excerpts.draw_trace(panels[1], made["background"])
for needle in made["needles"]:
    excerpts.draw_trace(panels[2], needle)
excerpts.draw_timeline(panels[3], made["timeline"], made["activities"])
excerpts.draw_excerpt(panels[4], made)
text = f"{fill(made['question'], 92)}\n\n{fill(made['rationale'], 92)}"
panels[5].text(0, 0.95, text, va="top", in_layout=False)  # or it squeezes the panels to make room
panels[5].axis("off")

panels[0].set_title(f"1. Draw a background of {length_name(made['seconds'])}")
panels[2].set(title="2. Crop needles from other bouts of the same split")
panels[3].set_title("3. Align their means and blend them in")
panels[5].set_title("4. Ask, and solve from the final timeline")
present = {segment[0] for segment in made["labels"] + made["timeline"]}
excerpts.activity_legend(figure, made["activities"], present)
run.save(made, "figure01")
run.save(figure, "figure01", "stitched" if made["stitched"] else "")

# %% [markdown]
# ## The ten tasks
#
# These are the paper's Table 1 and Figures 3 to 12. In the pictures, the strip on top is the timeline, needles are
# shaded, and a dashed box marks a time range that is the answer.

# %%
words = {"verdict": "yes or no", "count": "a number", "activity": "an activity"}
words["span"] = "a time range"
lines = [
    (task_name(name), task.category, task.wordings[0], ", ".join(map(words.get, task.kind)))
    for name, task in bench.tasks.items()
]
table1 = pd.DataFrame(lines, columns=["Task", "Category", "One of its wordings", "Answer"])

examples = {task: tables.example(bench, task, near=100) for task in bench.table.task.unique()}
run.save({task: excerpts.excerpt(one) for task, one in examples.items()}, "excerpts/tasks")
show(run.save(table1, "table01"))

# %% tags=["draw"]
examples = run.read("excerpts/tasks")


def draw(*tasks):
    for task in (task for task in tasks if task in examples):
        name = f"figure{tsh.TASKS.index(task) + 3:02}" if task in tsh.TASKS else f"task_{task}"
        run.save(examples[task], name)
        run.save(excerpts.plot_excerpt(examples[task]), name)


# %% [markdown]
# ### Direct retrieval
#
# Is it there, when, and how often? Existence and localization add *distractors*, needles that the question does not
# name, so that noticing *an* insertion is not enough. In existence the needles are drawn without regard to the
# verdict, and cannot tell it.

# %% tags=["draw"]
draw("existence", "localization", "counting")

# %% [markdown]
# ### Temporal reasoning
#
# These relate one bout to another, or to its surroundings. Activities are paired at random, so knowing what people
# usually do next is no help. The antecedent is the *needle* before the named one: the ten rows of background between
# them are skipped.

# %% tags=["draw"]
draw("ordering", "state_query", "antecedent")

# %% [markdown]
# ### Multi-step reasoning
#
# Comparison needs every bout measured; periods *without* an activity include those before its first bout and after
# its last. Multi-hop counts outward from its anchor, so the first bout before it is the nearest.

# %% tags=["draw"]
draw("comparison", "multi_hop")

# %% [markdown]
# ### Contextual anomalies
#
# Nobody says what to look for. The background holds one regime, every sample has needles of that regime, and half of
# them also have one from the other. Any tasks of your own in the setting `tasks` follow these two.

# %% tags=["draw"]
draw("anomaly_detection", "anomaly_localization", *sorted(examples.keys() - tsh.TASKS))

# %% [markdown]
# ## Difficulty is data
#
# These are this run's settings; by default they are the paper's Table 10. Needle lengths, gaps and margins are shares
# of the context, and the last two are capped at a number of rows. They leave shortcuts, which
# [notebook 10](10_audit.ipynb) measures, and mostly closes.

# %%
show(run.save(tables.difficulty_table(bench), "table10"))

# %% [markdown]
# ## What had to be stitched
#
# Where a split has fewer than five separate stretches of the needed kind for an activity, the background or needle is
# joined from pieces, with blended seams. A long stitched window may use a piece more than once. Results on such
# samples say less about real days than results on unbroken recordings. A *cell* is one task at one length, and one
# that cannot be built at all is listed with its reason.

# %%
cells = bench.table.groupby(["split", "task", "context_seconds"], sort=False)
shares = cells.agg(n=("id", "size"), stitched=("stitched", "mean"), repeated=("repeated", "mean"))
run.save(shares.reset_index(), "stitching")
infeasible = run.save(bench.infeasible, "infeasible")

# %% tags=["draw"]
shares, infeasible = run.read("stitching"), run.read("infeasible")
figure, panels = plots.new_figure(1, 2, 2.6, sharey=True)
titles = {"stitched": "Test samples with a seam (%)", "repeated": "Signal that repeats in one (%)"}
for panel, (column, title) in zip(panels, titles.items(), strict=True):
    grid = shares.query("split == 'test'").pivot_table(
        column, "task", "context_seconds", sort=False
    )
    plots.heat_map(panel, grid.sort_index(axis=1).rename(index=task_name, columns=length_name))
    panel.set(title=title, xlabel="context")
run.save(figure, "stitching")

# %% tags=["draw"]
show(infeasible) if len(infeasible) else print("Every cell could be built.")

# %% [markdown]
# ## Three reference points
#
# A *model* is any function from a list of problems to a list of strings. These three have no network:
#
# - `chance` guesses uniformly, in the right form.
# - `blind` learns the best answer from the question and the clock, and never sees the signal. It, not chance, is the
#   line to beat: always saying No is right on half of the anomaly samples.
# - `solver` reads the true timeline. It must score 100%, or the questions, the gold answers and the scorer disagree.

# %%
baselines = run.baselines()
run.save(baselines, "baselines")
assert (baselines.rows.query("model == 'solver' and status == 'ok'").accuracy == 1).all()

# %% tags=["draw"]
baselines = run.read("retrieval/baselines")
run.save(task_means(baselines), "baselines")
run.save(plots.plot_means(baselines), "baselines", tables.results_note(baselines))

# %% [markdown]
# ## A task of your own
#
# A task is one object, and ours are made just like this one. It asks whether the first of two bouts is the longer.
# `place` draws a background and needles, and returns them with the query. `solve` sees only the timeline and the
# query, and raises `tsh.Ambiguous` if they have no clear answer.


# %%
def place(draw, _):
    (activity,) = draw.activities(1)
    background = draw.background(activity)  # one that does not hold it
    return background, draw.needles([activity] * 2), {"activity": activity}


def solve(scene, query):
    first, second = (stop - start for start, stop in scene.bouts(query["activity"]))
    if max(first, second) < 1.5 * min(first, second):
        raise tsh.Ambiguous("the two bouts are about as long")
    return tsh.Answer(verdict=first > second)


wordings = ["Is the first bout of {activity} longer than the second?"]
longer = tsh.Task("first_is_longer", "verdict", wordings, place, solve)

# %%
lengths = bench.table.context_seconds.unique().tolist()
mine = run.benchmark(tasks=[longer], contexts=lengths, difficulty={})
tables.example(mine, longer.name, near=10).plot()

# %% [markdown]
# It is scored like any other. Saved, its rows stand beside the ten tasks in [notebook 11](11_scaling.ipynb). To have
# every model trained on it too, put it in a file and name it in the setting `tasks`, as
# [the docs](../docs/bring-your-own.md#a-task) show.

# %%
scored = run.baselines(mine)
if not run.by_make:  # the report keeps to the run's tasks
    run.save(scored, longer.name)
show(tables.table2(scored.rows).query("Task not in ('Mean', 'n a task')"))

# %% [markdown]
# ## What we found

# %% tags=["draw"]
by_length = (shares.stitched * shares.n).groupby(shares.context_seconds).sum()
by_length /= shares.groupby("context_seconds").n.sum()
stitched = listed(f"{share:.0%} at {length_name(s)}" for s, share in by_length.items())
blind, solver = (tables.pooled(baselines[baselines.model == name]) for name in ("blind", "solver"))
run.conclude(
    "tasks",
    f"The benchmark has {shares.n.sum():,} samples, and {len(infeasible)} cells could not be "
    f"built. The share of stitched samples is {stitched}. The solver is right on {solver}, and "
    f"never seeing the signal is right on {blind}.",
)

# %% [markdown]
# ## Exercises
#
# 1. Change `draw.needles([activity] * 2)` to `draw.needles([activity] * 2, sorted(draw.lengths(2)))`. That opens a
#    shortcut. What does `blind` score now, and why?
# 2. Change `difficulty={})` to `difficulty={"position": "end"})`, and see where the needles go.
#
# Next: [4. Rationales](04_rationales.ipynb), on the path *the paper reproduced*.
